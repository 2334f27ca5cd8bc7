---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start ibsim and two freshly installed opensm
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.ib, up, "{{ lookup('ansible.builtin.env', 'INFINIBAND_LAB') }}"]
      changed_when: true
