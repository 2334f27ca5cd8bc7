---
- name: Read the journals
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  timeout: "{{ roce_task_timeout | default(900, true) }}"
  tasks:
    - name: Begin the run
      rdmaops.fabric.roce_window:
        step: begin_rollback
      run_once: true
      register: __roce_run

    # One node's trouble must not keep the others from being rolled back; the report fails for it.
    - name: See what the node would restore
      rdmaops.fabric.roce_node:
        step: survey
      ignore_errors: true
      register: __roce_survey

    - name: Plan the rollback
      rdmaops.fabric.roce_window:
        step: plan_rollback
      run_once: true

- name: Roll back, audit and report
  ansible.builtin.import_playbook: plays/undo_and_report.yml
