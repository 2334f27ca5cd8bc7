---
# No task here fails or loses a host. The outcome is in verify.json.
- name: Choose the hosts and their peers
  rdmaops.fabric.roce_proof_stage:
    stage: prepare
    directory: "{{ __roce_verify_dir | default(omit) }}"
  run_once: true
  register: __roce_verify_hosts

- name: Send test traffic
  ansible.builtin.include_tasks: send.yml
  when: __roce_verify_hosts.send | default(false)
