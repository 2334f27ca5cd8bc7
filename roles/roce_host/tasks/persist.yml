---
- name: Keep the profile across reboots
  rdmaops.fabric.roce_node:
    step: persist
    kind: host
  register: roce_host_persist_result
