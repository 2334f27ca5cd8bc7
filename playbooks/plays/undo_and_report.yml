---
- name: Roll back, hosts before switches
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'undo') }}"
  serial: "{{ query('rdmaops.fabric.roce_stage', 'undo', sizes=true) }}"
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - name: Drain the batch
      ansible.builtin.import_tasks: ../tasks/hook.yml
      vars:
        __roce_step_before: drain_for_undo
        __roce_step_after: admit_undo

    - name: Restore the recorded values
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_rollback
        rolespec_validate: false
      timeout: &task_timeout "{{ roce_task_timeout | default(900, true) }}"

    - name: Resume the batch
      ansible.builtin.import_tasks: ../tasks/hook.yml
      vars:
        __roce_step_before: end_undo_batch
        __roce_step_after: resumed

- name: See how the nodes were left
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'settled') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks:
    - name: Save the node's state
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_run.directory }}/settled"

# These tasks touch no node. The wide pattern makes them run, and fail, even if no node was in reach.
- name: Report
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') + ['all', 'localhost'] }}"
  gather_facts: false
  tasks:
    - name: Write the report
      ansible.builtin.import_tasks: ../tasks/conclude.yml
      vars:
        __roce_last_step: finish
