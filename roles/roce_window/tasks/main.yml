---
# Ansible ends a playbook when a whole batch fails, and would skip the rollback. So no task of this role fails a node.
# The run goes on only from recorded successes, and each node fails for its own fault at the very end.
- name: "Step: {{ lookup('rdmaops.fabric.roce_stage', 'task') }}"
  rdmaops.fabric.roce_window_step:
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  timeout: 0

- name: Go on
  ansible.builtin.import_tasks: advance.yml
  vars:
    __roce_after: main
