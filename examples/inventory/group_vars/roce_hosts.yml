---
ansible_become: true

# The fabric's ports, by RDMA device or netdev name. No other NIC is touched.
# Where names differ between hosts, give roce_profile.subnets instead.
roce_devices: ["mlx5_*"]
# roce_expected_ports: 8

# To take each batch out of Slurm while it is changed:
# roce_drain_command: ["/usr/local/sbin/slurm-hook", drain]
# roce_resume_command: ["/usr/local/sbin/slurm-hook", resume]
# roce_hook_host: slurmctld1
