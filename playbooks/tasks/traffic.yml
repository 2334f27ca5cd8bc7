---
- name: Choose the peers
  rdmaops.fabric.roce_window:
    step: peers
  run_once: true
  register: __roce_peers

- name: Send RDMA traffic by both paths
  ansible.builtin.include_role:
    name: rdmaops.fabric.roce_verify
    tasks_from: traffic
    rolespec_validate: false
  vars:
    roce_verify_dir: "{{ __roce_run.directory }}/{{ __roce_traffic_dir }}"
    roce_verify_peers: "{{ __roce_peers.peers }}"
