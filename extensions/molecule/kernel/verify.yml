---
- name: Every node is as it was before the window
  hosts: localhost
  gather_facts: false
  vars_files: [vars/main.yml]
  tasks:
    - name: Read the guests
      ansible.builtin.command:
        argv: "{{ lab_command + ['state'] }}"
      changed_when: false
      register: state

    - name: Compare
      ansible.builtin.assert:
        that: state.stdout | from_json == lookup('ansible.builtin.file', scenario_dir ~ '/first-state.json') | from_json
