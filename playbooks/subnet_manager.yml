---
- name: Check the options
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Check the inventory
  ansible.builtin.import_playbook: plays/require_nodes.yml
  vars:
    __roce_groups: [ib_subnet_managers]

- name: Configure the InfiniBand subnet managers
  hosts: ib_subnet_managers
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Check the gates, apply, verify, and confirm or roll back
      ansible.builtin.import_role:
        name: rdmaops.fabric.opensm
        rolespec_validate: false
      vars:
        __roce_gated: true
