---
- name: Apply the profile
  ansible.builtin.import_tasks: apply.yml

- name: Persist it
  ansible.builtin.import_tasks: persist.yml

- name: Confirm the change
  rdmaops.fabric.roce_node:
    step: confirm
    kind: host
  when:
    - roce_confirm | default(true) | bool
    - "'open' in [roce_host_result.change_state, roce_host_persist_result.change_state | default(none)]"
