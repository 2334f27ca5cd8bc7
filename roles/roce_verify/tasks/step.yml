---
# Servers run detached, so no fork waits for another. The end of the task is the barrier between steps.
- name: Collect, connect and listen, step {{ (__roce_verify_done + 1) ~ ' of ' ~ __roce_verify_plan.steps | length }}
  rdmaops.fabric.roce_proof_step:
    directory: "{{ __roce_verify_hosts.directory }}"
    node: "{{ __roce_verify_node }}"
    step: "{{ __roce_verify_step }}"
  delegate_to: "{{ __roce_verify_node }}"
  loop: "{{ [inventory_hostname] + __roce_verify_plan.carried.get(inventory_hostname, []) }}"
  loop_control:
    loop_var: __roce_verify_node
  ignore_unreachable: true
