---
# The lookup does the refusing and gives no hosts. Ansible evaluates `hosts` even where it skips every task.
- name: Check that the whole playbook will run
  hosts: "{{ query('rdmaops.fabric.roce_whole_run') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks: []
