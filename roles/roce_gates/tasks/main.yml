---
- name: Check the gates
  rdmaops.fabric.roce_gates:
    nodes: "{{ roce_gates_nodes | default(omit) }}"
    enforce: "{{ roce_gates_enforce | default(omit) }}"
    preflight: "{{ roce_gates_preflight | default(omit) }}"
    never_production: "{{ roce_gates_never_production | default(omit) }}"
  run_once: true
  register: roce_gates_result
