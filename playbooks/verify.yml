---
- name: Prove the fabric
  hosts: "{{ query('rdmaops.fabric.roce_stage', 'roce') }}"
  gather_facts: false
  roles:
    - role: rdmaops.fabric.roce_verify
