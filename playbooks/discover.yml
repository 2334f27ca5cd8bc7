---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Read the fabric
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Check the variables
      rdmaops.fabric.roce_discover:
        step: start
      run_once: true
      register: __roce_discover_start

    # A node that fails here is listed as not read.
    - name: Take the node's snapshot
      rdmaops.fabric.roce_snapshot:
        directory: "{{ __roce_discover_start.directory }}"
      when: __roce_discover_start.live
      register: __roce_audit_snapshot
      ignore_errors: true
      ignore_unreachable: true

# Saved snapshots need no inventory, so any host will do here.
- name: Describe it
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') + ['all', 'localhost'] }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Write the variables
      rdmaops.fabric.roce_discover:
        step: write
      run_once: true
      register: roce_discover_result

    - name: Hand the result to AWX
      ansible.builtin.set_stats:
        data:
          roce_discover_summary:
            fabrics: "{{ roce_discover_result.fabrics }}"
            unread: "{{ roce_discover_result.unread }}"
            directory: "{{ roce_discover_result.directory }}"
        aggregate: false
      run_once: true
