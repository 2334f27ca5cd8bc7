---
- name: Read the nodes
  ansible.builtin.import_tasks: read.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
