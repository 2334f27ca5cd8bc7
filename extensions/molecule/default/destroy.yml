---
- name: Remove the simulated fabric
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove its directory
      ansible.builtin.file:
        path: "{{ lookup('ansible.builtin.env', 'SIMULATED_FABRIC') }}"
        state: absent
