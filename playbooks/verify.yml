---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Check the inventory
  ansible.builtin.import_playbook: plays/require_nodes.yml
  vars:
    __roce_groups: [roce_hosts, roce_switches]

- name: Prove the fabric
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  roles:
    - role: rdmaops.fabric.roce_verify
