---
- name: Check the inventory
  ansible.builtin.import_playbook: plays/require_nodes.yml
  vars:
    __roce_groups: [ib_subnet_managers]

- name: Configure the InfiniBand subnet managers
  hosts: ib_subnet_managers
  gather_facts: false
  tasks:
    - name: Check the gates
      ansible.builtin.import_role:
        name: rdmaops.fabric.roce_gates
        rolespec_validate: false
      vars:
        # The opensm role enforces them, so that a refusal is reported like any other end.
        roce_gates_enforce: false

    - name: Apply, verify, and confirm or roll back
      ansible.builtin.import_role:
        name: rdmaops.fabric.opensm
        rolespec_validate: false
      vars:
        opensm_managers: "{{ groups['ib_subnet_managers'] }}"
        opensm_gates: "{{ roce_gates_result.gates }}"
