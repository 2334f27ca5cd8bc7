---
- name: Read the settings back
  rdmaops.fabric.roce_snapshot:
    directory: "{{ roce_verify_dir }}/nodes"
    plan: true

- name: Prove the hosts with traffic
  ansible.builtin.import_tasks: traffic.yml

- name: Show the proof, and fail unless it holds
  rdmaops.fabric.roce_proof_stage:
    stage: conclude
    directory: "{{ roce_verify_dir }}"
  run_once: true
  register: roce_verify_result
