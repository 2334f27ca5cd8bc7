---
- name: Begin the run
  rdmaops.fabric.opensm_rollout:
    step: begin
    managers: "{{ opensm_managers | default(omit) }}"
    gates: "{{ opensm_gates | default(omit) }}"
  run_once: true

# These steps record their failures and go on, so that every host reaches the rollback. The last task fails for them.
- name: Change the subnet managers
  ignore_unreachable: true
  # Only a step that hangs fails by itself, and the ledger then shows it as unfinished.
  timeout: "{{ roce_task_timeout | default(900) }}"
  block:
    - name: Read the subnet
      rdmaops.fabric.opensm_node:
        step: survey
      register: __opensm_step
      ignore_errors: true

    - name: Resolve the members, and foresee the election
      rdmaops.fabric.opensm_rollout:
        step: resolve
      run_once: true

    - name: Plan
      rdmaops.fabric.opensm_node:
        step: plan
      register: __opensm_step
      ignore_errors: true

    - name: Judge the plans
      rdmaops.fabric.opensm_rollout:
        step: admit
      run_once: true

    - name: Open the change
      rdmaops.fabric.opensm_node:
        step: open
      register: __opensm_step
      ignore_errors: true

    - name: Give rival masters one key
      rdmaops.fabric.opensm_node:
        step: reunite
      register: __opensm_step
      ignore_errors: true

    - name: Write the partitions on the standbys
      rdmaops.fabric.opensm_node:
        step: partition_standbys
      register: __opensm_step
      ignore_errors: true

    - name: Write the partitions on the master
      rdmaops.fabric.opensm_node:
        step: partition_master
      register: __opensm_step
      ignore_errors: true

    - name: Configure and start the intended master
      rdmaops.fabric.opensm_node:
        step: configure_master
      register: __opensm_step
      ignore_errors: true

    - name: Configure and start the others
      rdmaops.fabric.opensm_node:
        step: configure_standbys
      register: __opensm_step
      ignore_errors: true

    - name: Read the election and the pkey tables back
      rdmaops.fabric.opensm_node:
        step: read_back
      register: __opensm_step
      ignore_errors: true

    - name: Judge them
      rdmaops.fabric.opensm_rollout:
        step: judge
      run_once: true

    - name: Confirm the change
      rdmaops.fabric.opensm_node:
        step: confirm
      register: __opensm_step
      ignore_errors: true

    - name: Roll back what was not confirmed
      rdmaops.fabric.opensm_node:
        step: undo
      register: __opensm_step
      ignore_errors: true

    - name: See how the rollback left the subnet
      rdmaops.fabric.opensm_node:
        step: settle
      register: __opensm_step
      ignore_errors: true

- name: Sum up
  rdmaops.fabric.opensm_rollout:
    step: finish
  run_once: true
  register: opensm_result

- name: Hand the result to AWX
  ansible.builtin.set_stats:
    data: "{{ opensm_result.artifacts }}"
    aggregate: false
  run_once: true

- name: Fail if anything did
  ansible.builtin.fail:
    msg: "{{ opensm_result.problem }}"
  run_once: true
  when: opensm_result.problem | length > 0
