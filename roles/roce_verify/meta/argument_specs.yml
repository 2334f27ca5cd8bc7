---
# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.
argument_specs:
  main:
    short_description: Read the settings back, prove them with RDMA traffic, and fail unless both hold
    version_added: 1.0.0
    description:
      - Read the settings back, prove them with RDMA traffic, and fail unless both hold. Its README has
        an example.
    options:
      roce_proof:
        description: 'The least evidence that confirms a change or passes a proof. C(auto) is C(wire)
          where both ends can capture, and else C(counters). Type: C(auto) or C(wire) or C(counters) or
          C(traffic) or C(readback). The default is C(auto).'
        type: str
      roce_verify_pairs:
        description: 'Such as C([[host1, host2], ["host3:mlx5_0", "host4:eth2"]]). Unset, ports are paired
          by rail. Type: list.'
        type: raw
      roce_verify_hosts:
        description: Prove only these of the play's hosts.
        type: list
        elements: str
      roce_verify_peers:
        description: The hosts that may serve. Unset, all of C(roce_hosts) may, also outside C(--limit).
        type: list
        elements: str
      roce_verify_paths:
        description: Any of C(gid), C(cm) and C(gid_v1), which is C(gid) on the address's v1 index. The
          default is C(gid,cm).
        type: list
        elements: str
      roce_verify_min_gbps:
        description: 'A test that carries less fails. A test is one QP with 16 writes of 64 KiB in flight,
          and a host''s ports send together. Type: number.'
        type: raw
      roce_verify_seconds:
        description: 'How long a test sends, as fast as it can; up to 600 seconds. Type: duration. The
          default is C(2).'
        type: raw
      roce_verify_timeout:
        description: 'When a client is stopped; up to 1200 seconds. Type: duration. The default is C(30).'
        type: raw
      roce_verify_capture:
        description: 'How much of each packet is captured. Type: C(headers) or C(full) or C(none). The
          default is C(headers).'
        type: raw
      roce_verify_packets:
        description: 'How many packets each end captures, 100 to 10,000. Type: number. The default is
          C(1000).'
        type: raw
      roce_verify_first_port:
        description: 'A host''s servers take free ports from here on. Its firewall must admit one TCP
          port per fabric port. Type: number. The default is C(18515).'
        type: raw
      roce_verify_switch_counters:
        description: 'Read the switches'' queue counters before and after, at one request per switch port.
          If false, a switch is read only where it must stand in for a NIC''s counters. Type: flag. The
          default is C(true).'
        type: raw
      roce_verify_dir:
        description: Where the proof goes, replacing an earlier one. Unset, it is C(<evidence>/verify).
        type: str
