---
- name: Roll the change back
  ansible.builtin.import_playbook: rdmaops.fabric.rollback
