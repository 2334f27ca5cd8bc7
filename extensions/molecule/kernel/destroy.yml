---
- name: Stop the real-kernel lab
  hosts: localhost
  gather_facts: false
  vars_files: [vars/main.yml]
  tasks:
    - name: Stop the guests
      ansible.builtin.command:
        argv: "{{ lab_command + ['down'] }}"
      register: down
      changed_when: "'Stopping' in down.stderr"

    - name: Remove the scenario's directory
      ansible.builtin.file:
        path: "{{ scenario_dir }}"
        state: absent
