---
- name: Restore the values that the change recorded
  rdmaops.fabric.roce_node:
    step: rollback
  register: roce_rollback_result
