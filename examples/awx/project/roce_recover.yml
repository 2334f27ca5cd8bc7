---
# The workflow's answer to a failed change job. A job that was killed leaves the pre-flight's artifact, "planned".
- name: Roll back, unless the change job ended with nothing to undo
  ansible.builtin.import_playbook: rdmaops.fabric.rollback
  when: roce_change_window_result.outcome | default('unknown') in ['unknown', 'planned', 'rollback_incomplete']

- name: Keep the workflow failed
  hosts: all
  gather_facts: false
  tasks:
    - name: Fail, since AWX counts a handled failure as a success
      ansible.builtin.fail:
        msg: The change job of {{ roce_change_id }} failed. Read its output, and this job's.
      run_once: true
