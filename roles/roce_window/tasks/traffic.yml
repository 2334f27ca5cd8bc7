---
- name: "Step: {{ lookup('rdmaops.fabric.roce_stage', 'task') }}"
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  vars:
    __roce_recorded: "{{ __roce_turn.recorded }}"
  block:
    - name: Send RDMA traffic
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_verify
        tasks_from: traffic
        rolespec_validate: false

- name: Go on
  ansible.builtin.import_tasks: advance.yml
  vars:
    __roce_after: traffic
