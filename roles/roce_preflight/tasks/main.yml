---
- name: Save the node's snapshot
  rdmaops.fabric.roce_snapshot:
    preflight: true
    directory: "{{ roce_preflight_dir | default(omit) }}"
    plan: "{{ roce_preflight_plan | default(false) }}"
    required: "{{ roce_preflight_required | default(true) }}"
  register: roce_preflight_result
