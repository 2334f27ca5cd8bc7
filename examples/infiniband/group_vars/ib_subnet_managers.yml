---
ansible_become: true
# Without keep-alives, a task on a manager that has lost its link hangs until roce_task_timeout.
ansible_ssh_common_args: -o ServerAliveInterval=10 -o ServerAliveCountMax=3

opensm_master: sm1
opensm_log_max_size: 512M
opensm_options:
  force_log_flush: true
# opensm_routing_engine: ftree,updn
# opensm_keys:
#   sm_key: "{{ vault_sm_key }}"

# Every partition: one that is not listed is removed.
opensm_partitions:
  # Compute nodes reach storage, and not each other.
  - name: storage
    pkey: "0x0010"
    ipoib: true
    mtu: 4096
    full: [storage]
    limited: [compute]
  # To let jobs span compute nodes, give them a partition too. Most programs use the pkey at index 0.
  # - {name: jobs, pkey: "0x0020", indx0: true, full: [compute]}
