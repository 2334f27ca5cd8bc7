---
# A play that matches no host is skipped, and the playbook would exit 0 having done nothing.
- name: Check that the inventory has nodes to work on
  hosts: all:localhost
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Fail if none is in reach
      ansible.builtin.fail:
        msg: No node of {{ __roce_groups | join(', ') }} is in reach; check the inventory and --limit.
      run_once: true
      when: __roce_groups | select('in', groups) | map('extract', groups) | flatten | intersect(ansible_play_hosts_all) == []
