---
- name: "{{ lookup('rdmaops.fabric.roce_stage', 'play') }}"
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'nodes') }}"
  serial: "{{ query('rdmaops.fabric.roce_stage', 'sizes') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  timeout: 0
  tasks:
    - name: Carry out the phase's orders
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_window
