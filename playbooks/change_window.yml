---
# Once writing has begun, no node may fail before the last task: Ansible would end the playbook, and skip the rollback.
# So those plays ignore errors, and each takes its nodes from the run's ledger, which goes on only on recorded successes.
- name: Gates, pre-flight and plan
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') }}"
  gather_facts: false
  timeout: &task_timeout "{{ roce_task_timeout | default(900, true) }}"
  tasks:
    - name: Check the gates
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_gates
        rolespec_validate: false
      vars:
        # The window enforces them itself, so that a refusal is reported like any other end.
        roce_gates_enforce: false

    - name: Begin the run
      rdmaops.fabric.roce_window:
        step: begin
        gates: "{{ roce_gates_result.gates }}"
      run_once: true
      register: __roce_run

    - name: Record the pre-flight inventory
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_preflight
        rolespec_validate: false
      vars:
        roce_preflight_dir: "{{ __roce_run.directory }}/current"
        roce_preflight_plan: true
        roce_preflight_required: false
      when: __roce_run.go and inventory_hostname not in __roce_run.excluded

    - name: Plan, and audit the planned state
      rdmaops.fabric.roce_window:
        step: plan
      run_once: true
      when: __roce_run.go

- name: Find the faults that are already there
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'baseline') }}"
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - name: Send traffic
      ansible.builtin.import_tasks: tasks/traffic.yml
      vars:
        __roce_traffic_dir: baseline
        roce_verify_switch_counters: false

- name: Open the change
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'open') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks:
    - name: Set the deadline
      rdmaops.fabric.roce_window:
        step: start
      run_once: true

    - name: Claim the node
      rdmaops.fabric.roce_node:
        step: open

    - name: Announce the deadline
      rdmaops.fabric.roce_window:
        step: opened
      run_once: true

- name: Change the switches
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'switches') }}"
  serial: "{{ query('rdmaops.fabric.roce_stage', 'switches', sizes=true) }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks:
    - name: Check the clock and earlier batches
      rdmaops.fabric.roce_window:
        step: admit
      run_once: true

    - name: Apply the profile
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_switch
        tasks_from: apply
        rolespec_validate: false

- name: Change the hosts
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'hosts') }}"
  serial: "{{ query('rdmaops.fabric.roce_stage', 'hosts', sizes=true) }}"
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - name: Drain the batch
      ansible.builtin.import_tasks: tasks/hook.yml
      vars:
        __roce_step_before: drain
        __roce_step_after: admit

    - name: Apply the profile
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_host
        tasks_from: apply
        rolespec_validate: false
      timeout: *task_timeout

    - name: Try the canary with traffic
      ansible.builtin.include_tasks: tasks/traffic.yml
      vars:
        __roce_traffic_dir: canary
        roce_verify_switch_counters: false
      when: __roce_batch.canary | default(false)

    - name: Resume the batch
      ansible.builtin.import_tasks: tasks/hook.yml
      vars:
        __roce_step_before: end_batch
        __roce_step_after: resumed

- name: Prove it with traffic
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'traffic') }}"
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - name: Send traffic
      ansible.builtin.import_tasks: tasks/traffic.yml
      vars:
        __roce_traffic_dir: proof

    - name: Judge the traffic
      rdmaops.fabric.roce_window:
        step: judge_traffic
      run_once: true

- name: Keep it across reboots
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'persist') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks:
    - name: Persist the profile, still under the open change
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_host
        tasks_from: persist
        rolespec_validate: false

- name: Read everything back
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'readback') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks:
    - name: Save the node's state
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_run.directory }}/after"
        plan: true

    - name: Judge it, and audit the fabric
      rdmaops.fabric.roce_window:
        step: judge_readback
      run_once: true

- name: Confirm the switches
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'confirm_switches') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks: &confirm
    - name: Confirm the change
      rdmaops.fabric.roce_node:
        step: confirm

- name: Confirm the hosts
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'confirm_hosts') }}"
  gather_facts: false
  ignore_errors: true
  timeout: *task_timeout
  tasks: *confirm

- name: Undo what was not confirmed, and report
  ansible.builtin.import_playbook: plays/undo_and_report.yml
