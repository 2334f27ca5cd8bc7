---
# The one statement of intent, for hosts and switches alike. These values are the defaults.
roce_profile:
  mode: lossless
  version: 2
  dscp: 26
  priority: 3
  cnp_dscp: 48
  cnp_priority: 6
  # mtu: 9000  # left out: audited, not changed

# Without keep-alives, a task on a node that has lost its link hangs until roce_task_timeout.
ansible_ssh_common_args: -o ServerAliveInterval=10 -o ServerAliveCountMax=3
ansible_pipelining: true
