---
- name: Stop the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End its processes and remove its directory
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.ib, down, "{{ lookup('ansible.builtin.env', 'INFINIBAND_LAB') }}"]
      changed_when: true
