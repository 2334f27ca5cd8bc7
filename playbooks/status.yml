---
- name: Read the journals
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  ignore_errors: true
  timeout: "{{ roce_task_timeout | default(900, true) }}"
  tasks:
    - name: Look up the change
      rdmaops.fabric.roce_node:
        step: status

- name: Report
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') + ['all', 'localhost'] }}"
  gather_facts: false
  tasks:
    - name: List each node's state
      ansible.builtin.import_tasks: tasks/conclude.yml
      vars:
        __roce_last_step: status
