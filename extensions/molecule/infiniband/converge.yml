---
- name: Partition the subnet
  ansible.builtin.import_playbook: rdmaops.fabric.subnet_manager
