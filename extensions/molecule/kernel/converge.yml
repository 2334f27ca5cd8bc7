---
- name: Run the change window
  ansible.builtin.import_playbook: rdmaops.fabric.change_window

- name: Ask the kernel what an RDMA-CM client now gets
  hosts: roce_hosts
  gather_facts: false
  tasks:
    - name: Read the default mode and ToS
      ansible.builtin.command: lab-cm
      register: defaults
      changed_when: false
      failed_when: defaults.stdout_lines != ['RoCE v2', '106']
