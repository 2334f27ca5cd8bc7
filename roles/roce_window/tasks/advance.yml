---
- name: Decide what comes next
  rdmaops.fabric.roce_window:
    step: advance
    after: "{{ __roce_after }}"
  run_once: true
  register: __roce_turn
  ignore_errors: true
  timeout: 0

# These two spare every node a task. Neither is asked for inside a user's play.
- name: End the phase
  ansible.builtin.meta: end_play
  when: __roce_turn.next | default('nothing' if __roce_one_play is defined else 'play') == 'play'

- name: End the batch
  ansible.builtin.meta: end_batch
  when: __roce_turn.next | default('') == 'batch'

# ansible-core 2.16 cannot import below an include_tasks whose path is a variable.
- name: Take the next turn
  ansible.builtin.include_role:
    name: rdmaops.fabric.roce_window
    tasks_from: "{{ __roce_turn.tasks }}"
  when: __roce_turn.next | default('') == 'turn'
