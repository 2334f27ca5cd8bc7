---
- name: Rehearse the inventory's change window
  ansible.builtin.import_playbook: rdmaops.fabric.rehearse
