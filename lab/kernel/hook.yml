---
# The lab's window runs this as a hook. It leaves what it saw among the change's evidence.
- name: Ask the kernel of each host in the batch for RDMA-CM's defaults
  ansible.builtin.command: lab-cm
  delegate_to: "{{ item }}"
  loop: "{{ roce_run.batch }}"
  register: lab_answers
  changed_when: false

- name: Show them
  ansible.builtin.debug:
    msg: "{{ item.item }} returns to service with {{ item.stdout_lines | join(' and ToS ') }}"
  loop: "{{ lab_answers.results }}"
  loop_control:
    label: "{{ item.item }}"

- name: Keep them, with what the window said
  ansible.builtin.copy:
    content: "{{ {'run': roce_run, 'cm': dict(roce_run.batch | zip(lab_lines))} | to_json }}"
    dest: "{{ playbook_dir }}/evidence/{{ roce_run.change_id }}/hook-{{ roce_run.outcome or 'running' }}.json"
    mode: "0644"
  vars:
    lab_lines: "{{ lab_answers.results | map(attribute='stdout_lines') }}"
