---
- name: Check the isolation
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require paths to storage only, also while the master is stopped
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.ib, check-isolated, "{{ lookup('ansible.builtin.env', 'INFINIBAND_LAB') }}"]
      changed_when: true

- name: Roll the change back
  ansible.builtin.import_playbook: rdmaops.fabric.rollback
