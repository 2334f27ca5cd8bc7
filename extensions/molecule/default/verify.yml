---
- name: Every node is as it was before the window
  hosts: localhost
  gather_facts: false
  vars:
    fabric: "{{ lookup('ansible.builtin.env', 'SIMULATED_FABRIC') }}"
  tasks:
    - name: Read the simulated nodes
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.rehearsal, state, "{{ fabric }}"]
      changed_when: false
      register: state

    - name: Compare
      ansible.builtin.assert:
        that: state.stdout | from_json == lookup('ansible.builtin.file', fabric ~ '/first-state.json') | from_json
