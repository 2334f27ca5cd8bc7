---
# Safe to slice: each job saves its own nodes, and roce_audit.yml then judges them together.
- name: Save a snapshot of each node
  hosts: roce_hosts:roce_switches:ib_subnet_managers
  gather_facts: false
  tasks:
    - name: Save it on the shared storage
      rdmaops.fabric.roce_snapshot:
        directory: "{{ roce_snapshots_dir }}"
