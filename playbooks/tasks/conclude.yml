---
- name: Sum up
  rdmaops.fabric.roce_window:
    step: "{{ __roce_last_step }}"
  run_once: true
  register: roce_result

- name: Hand the result to AWX
  ansible.builtin.set_stats:
    data: "{{ roce_result.artifacts }}"
    aggregate: false
  run_once: true

- name: Fail if anything did
  ansible.builtin.fail:
    msg: "{{ roce_result.problem }}"
  run_once: true
  when: roce_result.problem | length > 0
