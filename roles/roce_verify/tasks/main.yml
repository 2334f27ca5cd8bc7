---
- name: Check the proof's variables
  rdmaops.fabric.roce_proof_stage:
    stage: begin
  run_once: true
  register: __roce_verify_begin

- name: Read back and prove
  vars:
    __roce_verify_dir: "{{ __roce_verify_begin.directory }}"
    __roce_recorded: "{{ __roce_verify_begin.recorded }}"
  block:
    - name: Read the settings back
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_verify_dir }}/nodes"
        plan: true
      when: roce_devices | default([], true) != []
      register: __roce_verify_read

    - name: Read the settings of every port back, since none were chosen
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_verify_dir }}/nodes"
        plan: true
      vars:
        roce_devices: [all]
      when: __roce_verify_read is skipped

    - name: Prove the hosts with traffic
      ansible.builtin.import_tasks: traffic.yml

    - name: Show the proof, and fail unless it holds
      rdmaops.fabric.roce_proof_stage:
        stage: conclude
        directory: "{{ __roce_verify_dir }}"
      run_once: true
      register: roce_verify_result
