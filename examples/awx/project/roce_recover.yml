---
# The workflow's answer to a failed change job. One that was killed or cancelled leaves the pre-flight's "planned".
- name: Undo what is open or what this workflow wrote, unless the change job ended with nothing to undo
  ansible.builtin.import_playbook: rdmaops.fabric.rollback
  vars:
    roce_rollback_scope: unfinished
  when: roce_change_window_result.outcome | default('unknown') in ['unknown', 'planned', 'rollback_incomplete']

- name: Keep the workflow failed
  hosts: all
  gather_facts: false
  tasks:
    - name: Fail, since AWX counts a handled failure as a success
      ansible.builtin.fail:
        msg: The change job of {{ roce_change_id }} failed. Read its output, and this job's.
      run_once: true
      when: awx_workflow_job_id is defined or roce_change_window_result is defined
