---
- name: Apply the RoCE profile to the switch
  rdmaops.fabric.roce_node:
    step: apply
    kind: switch
  register: roce_switch_result
