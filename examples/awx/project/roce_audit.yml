---
- name: Run the audit playbook
  ansible.builtin.import_playbook: rdmaops.fabric.audit
