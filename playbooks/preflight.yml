---
- name: Record the pre-flight inventory
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  roles:
    - role: rdmaops.fabric.roce_preflight

- name: Report
  hosts: all:localhost
  gather_facts: false
  tasks:
    - name: Fail if there was no node to record
      ansible.builtin.fail:
        msg: No node of roce_hosts, roce_switches or ib_subnet_managers is in reach; check the inventory and --limit.
      run_once: true
      when: query('rdmaops.fabric.roce_stage', 'everything') | map('extract', groups) | flatten | intersect(ansible_play_hosts_all) == []
