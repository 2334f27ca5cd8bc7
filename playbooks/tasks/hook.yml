---
- name: Decide for the batch
  rdmaops.fabric.roce_window:
    step: "{{ __roce_step_before }}"
  run_once: true
  register: __roce_hook

- name: Run the site's hook
  ansible.builtin.command:
    argv: "{{ __roce_hook.argv }}"
    expand_argument_vars: false
  environment:
    ROCE_CHANGE_ID: "{{ roce_change_id }}"
  delegate_to: "{{ roce_hook_host | default('localhost', true) }}"
  run_once: true
  changed_when: true
  register: __roce_hook_result
  when: __roce_hook.argv | default([]) | length > 0

- name: Record the batch's progress
  rdmaops.fabric.roce_window:
    step: "{{ __roce_step_after }}"
    hook: "{{ __roce_hook_result }}"
  run_once: true
  register: __roce_batch
