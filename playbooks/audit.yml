---
- name: Refuse to run in part
  ansible.builtin.import_playbook: plays/require_whole_run.yml

- name: Read the fabric
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Read the nodes
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_audit
        tasks_from: read

# Saved snapshots need no inventory, so any host will do here.
- name: Audit it
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') + ['all', 'localhost'] }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_audit
        tasks_from: report
