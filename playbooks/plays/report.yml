---
# These tasks touch no node. The wide pattern makes them run, and fail, even if no node was in reach.
- name: Report
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') + ['all', 'localhost'] }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Sum up
      rdmaops.fabric.roce_window:
        step: finish
      run_once: true
      register: roce_result
      timeout: 0

    - name: Hand the result to AWX
      ansible.builtin.set_stats:
        data: "{{ roce_result.artifacts }}"
        aggregate: false
      run_once: true

# All of this play's hosts fail, which also ends a playbook that imported this one.
- name: Name what failed
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'nodes') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Fail
      ansible.builtin.fail:
        msg: "{{ roce_result.faults[inventory_hostname] }}"
