---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Check the inventory
  ansible.builtin.import_playbook: plays/require_nodes.yml
  vars:
    __roce_groups: [roce_hosts, roce_switches, ib_subnet_managers]

- name: Record the pre-flight inventory
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  roles:
    - role: rdmaops.fabric.roce_preflight
