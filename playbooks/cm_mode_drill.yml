---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Check the inventory
  ansible.builtin.import_playbook: plays/require_nodes.yml
  vars:
    __roce_groups: [roce_hosts]

- name: Choose the pair and check the gates
  hosts: roce_hosts
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Choose the pair
      rdmaops.fabric.roce_drill:
        step: begin
      run_once: true
      register: __roce_drill

    - name: Check the gates
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_gates
        rolespec_validate: false
      vars:
        roce_gates_nodes: "{{ __roce_drill.drill.hosts }}"
        roce_gates_never_production: true

    - name: Go on with the client alone
      ansible.builtin.group_by:
        key: __roce_drill_client
      when: inventory_hostname == __roce_drill.drill.hosts[0]
      changed_when: false

- name: Show what the RDMA-CM default mode does
  hosts: __roce_drill_client
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Try the v2 index, its v1 twin and RDMA-CM
      ansible.builtin.include_role: &traffic
        name: rdmaops.fabric.roce_verify
        tasks_from: traffic
        rolespec_validate: false
      vars:
        roce_verify_dir: "{{ __roce_drill.drill.directory }}/before"
        roce_verify_pairs: &pair ["{{ __roce_drill.drill.pair }}"]
        roce_verify_paths: [gid, gid_v1, cm]
        roce_verify_switch_counters: false

    - name: Switch RDMA-CM to RoCE v1 for a moment
      when: not ansible_check_mode
      block:
        - name: Set the client's default mode to v1
          rdmaops.fabric.roce_drill:
            step: switch
            drill: "{{ __roce_drill.drill }}"
          register: __roce_drill_switched

        - name: Try both paths again
          ansible.builtin.include_role: *traffic
          vars:
            roce_verify_dir: "{{ __roce_drill.drill.directory }}/v1"
            roce_verify_pairs: *pair
            roce_verify_paths: [gid, cm]
            roce_verify_switch_counters: false
          when: not __roce_drill_switched.problem
      always:
        - name: Restore the recorded mode
          rdmaops.fabric.roce_drill:
            step: restore
            drill: "{{ __roce_drill.drill }}"
          register: __roce_drill_restored
          when: __roce_drill_switched.tried | default(true)

    - name: Try both paths as restored
      ansible.builtin.include_role: *traffic
      vars:
        roce_verify_dir: "{{ __roce_drill.drill.directory }}/restored"
        roce_verify_pairs: *pair
        roce_verify_paths: [gid, cm]
        roce_verify_switch_counters: false
      when: __roce_drill_switched.tried | default(false) and not __roce_drill_switched.problem

    - name: Show what was seen
      rdmaops.fabric.roce_drill:
        step: report
        drill: "{{ __roce_drill.drill }}"
        switched: "{{ __roce_drill_switched }}"
        restored: "{{ __roce_drill_restored }}"
