---
# For before_batch: drains the batch's nodes in Slurm, and waits for their jobs to end.
# Inventory names must be Slurm's node names. slurm_drain_seconds (600) must be less than roce_hook_timeout.
- name: Read the nodes' reasons
  ansible.builtin.command:
    argv: [sinfo, --noheader, --Node, "--nodes={{ roce_run.batch | join(',') }}", "--format=%N %E"]
    expand_argument_vars: false
  changed_when: false
  register: slurm_nodes

- name: Require that Slurm knows every node
  ansible.builtin.fail:
    msg: "Slurm does not list {{ slurm_unknown | join(', ') }}; use Slurm's node names in the inventory"
  vars:
    slurm_unknown: "{{ roce_run.batch | difference(slurm_nodes.stdout_lines | map('split') | map('first')) | sort }}"
  when: slurm_unknown | length > 0

# A node that someone else drained keeps its reason, and so is not resumed by this change.
- name: Drain the nodes that are in service
  ansible.builtin.command:
    argv: [scontrol, update, "NodeName={{ slurm_fresh | join(',') }}", State=DRAIN, "Reason=rdmaops {{ roce_run.change_id }}"]
    expand_argument_vars: false
  vars:
    slurm_fresh: "{{ slurm_nodes.stdout_lines | select('match', '[^ ]+ none *$') | map('split') | map('first') | unique }}"
  when: slurm_fresh | length > 0
  changed_when: true

- name: Wait for the jobs to end
  ansible.builtin.command:
    argv: [sinfo, --noheader, --Node, "--nodes={{ roce_run.batch | join(',') }}", --format=%N, --states=draining]
    expand_argument_vars: false
  changed_when: false
  register: slurm_busy
  until: slurm_busy.rc == 0 and slurm_busy.stdout == ""
  retries: "{{ [slurm_drain_seconds | default(600) | int // 5, 1] | max }}"
  delay: 5
  ignore_errors: true

- name: Require that no job is left
  ansible.builtin.fail:
    msg: "{{ slurm_busy.stderr or 'jobs are still running on ' ~ slurm_busy.stdout_lines | unique | join(', ') }}"
  when: slurm_busy is failed
