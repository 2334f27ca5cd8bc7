---
# For after_batch: resumes those of the batch's nodes that drain.yml drained for this change.
- name: Read the nodes' reasons
  ansible.builtin.command:
    argv: [sinfo, --noheader, --Node, "--nodes={{ roce_run.batch | join(',') }}", "--format=%N %E"]
    expand_argument_vars: false
  changed_when: false
  register: slurm_nodes

- name: Resume the nodes that this change drained
  ansible.builtin.command:
    argv: [scontrol, update, "NodeName={{ slurm_ours | join(',') }}", State=RESUME]
    expand_argument_vars: false
  vars:
    slurm_our_line: "[^ ]+ rdmaops {{ roce_run.change_id | regex_escape }} *$"
    slurm_ours: "{{ slurm_nodes.stdout_lines | select('match', slurm_our_line) | map('split') | map('first') | unique }}"
  when: slurm_ours | length > 0
  changed_when: true
