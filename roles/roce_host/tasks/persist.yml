---
- name: Keep the profile across reboots
  rdmaops.fabric.roce_node:
    step: persist
    kind: host
    change_id: "{{ __roce_change_id | default(omit) }}"
  register: roce_host_persist_result
