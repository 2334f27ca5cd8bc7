---
- name: Run the verify playbook
  ansible.builtin.import_playbook: rdmaops.fabric.verify
