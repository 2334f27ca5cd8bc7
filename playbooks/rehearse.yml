---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

# The controller's tasks are delegated, so that Ansible does not even load a node's connection for them.
- name: Rehearse the window on a simulated copy
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') or ['all', 'localhost'] }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Check the rehearsal's variables
      rdmaops.fabric.roce_rehearsal:
        step: start
      run_once: true
      delegate_to: localhost
      register: __roce_rehearsal_start

    # A node that fails here is named by the next task.
    - name: Take the node's snapshot, unless saved ones are given
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_rehearsal_start.directory }}"
      when:
        - roce_snapshots_dir is not defined
        - inventory_hostname in __roce_rehearsal_start.to_read
      ignore_errors: true # noqa: ignore-errors
      ignore_unreachable: true

    - name: Plan, change, repeat, roll back and compare, all on the copy
      rdmaops.fabric.roce_rehearsal:
        step: run
      run_once: true
      delegate_to: localhost
      register: roce_rehearsal_result

    - name: Hand the result to AWX
      ansible.builtin.set_stats:
        data:
          roce_rehearsal_summary: "{{ roce_rehearsal_result.artifact }}"
        aggregate: false
      run_once: true
      delegate_to: localhost

    - name: Fail if the rehearsal did
      ansible.builtin.fail:
        msg: "{{ roce_rehearsal_result.problem }}"
      run_once: true
      delegate_to: localhost
      when: roce_rehearsal_result.problem | length > 0
