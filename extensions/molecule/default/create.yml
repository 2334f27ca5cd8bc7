---
- name: Create the simulated fabric
  hosts: localhost
  gather_facts: false
  vars:
    fabric: "{{ lookup('ansible.builtin.env', 'SIMULATED_FABRIC') }}"
  tasks:
    - name: Make its nodes and inventory
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.rehearsal, create, "{{ fabric }}"]
      changed_when: true
      register: created

    - name: Remember their state
      ansible.builtin.copy:
        content: "{{ created.stdout }}"
        dest: "{{ fabric }}/first-state.json"
        mode: "0644"
