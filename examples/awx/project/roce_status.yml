---
- name: Run the status playbook
  ansible.builtin.import_playbook: rdmaops.fabric.status
