---
- name: Apply the profile
  ansible.builtin.import_tasks: apply.yml

- name: Confirm the change
  rdmaops.fabric.roce_node:
    step: confirm
    kind: switch
    change_id: "{{ roce_switch_result.stated_change_id }}"
  when:
    - roce_confirm | default(true) | bool
    - roce_switch_result.change_state == 'open'
