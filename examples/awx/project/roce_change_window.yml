---
- name: Run the change_window playbook
  ansible.builtin.import_playbook: rdmaops.fabric.change_window
