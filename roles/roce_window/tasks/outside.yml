---
- name: "Step: {{ lookup('rdmaops.fabric.roce_stage', 'task') }}"
  rdmaops.fabric.roce_window_step:
    node: "{{ __roce_outsider }}"
  delegate_to: "{{ __roce_outsider }}"
  loop: "{{ __roce_turn.outside }}"
  loop_control:
    loop_var: __roce_outsider
  run_once: true
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  timeout: 0

- name: Go on
  ansible.builtin.import_tasks: advance.yml
  vars:
    __roce_after: outside
