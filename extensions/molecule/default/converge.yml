---
- name: Run the change window
  ansible.builtin.import_playbook: rdmaops.fabric.change_window

- name: Check what an RDMA-CM client now gets
  hosts: roce_hosts
  gather_facts: false
  tasks:
    - name: Ask for RoCE v2, which must already be there
      rdmaops.fabric.cma_roce_mode:
        devices: all
        mode: 2
      check_mode: true
      register: mode
      failed_when: mode is failed or mode is changed
