---
- name: Check the rollback
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require the files, tables and paths of a fresh installation
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.ib, check-restored, "{{ lookup('ansible.builtin.env', 'INFINIBAND_LAB') }}"]
      changed_when: false
