---
- name: Begin the run
  rdmaops.fabric.roce_window:
    step: begin
    purpose: subnet_manager
    gated: "{{ __roce_gated | default(false) }}"
  run_once: true
  timeout: 0

- name: Read, plan, write, verify, and confirm or roll back
  ansible.builtin.include_role:
    name: rdmaops.fabric.roce_window
  vars:
    __roce_one_play: true

- name: Sum up
  rdmaops.fabric.roce_window:
    step: finish
  run_once: true
  register: opensm_result
  timeout: 0

- name: Hand the result to AWX
  ansible.builtin.set_stats:
    data: "{{ opensm_result.artifacts }}"
    aggregate: false
  run_once: true

- name: Fail where something did
  ansible.builtin.fail:
    msg: "{{ opensm_result.faults[inventory_hostname] }}"
  when: inventory_hostname in opensm_result.faults
  any_errors_fatal: true
