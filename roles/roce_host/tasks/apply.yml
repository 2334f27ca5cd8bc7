---
- name: Apply the RoCE profile to the host
  rdmaops.fabric.roce_node:
    step: apply
    kind: host
  register: roce_host_result
