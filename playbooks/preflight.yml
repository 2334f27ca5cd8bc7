---
- name: Record the pre-flight inventory
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'everything') }}"
  gather_facts: false
  roles:
    - role: rdmaops.fabric.roce_preflight
