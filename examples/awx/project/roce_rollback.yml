---
- name: Run the rollback playbook
  ansible.builtin.import_playbook: rdmaops.fabric.rollback
