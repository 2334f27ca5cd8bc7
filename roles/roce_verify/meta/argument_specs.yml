---
# The entry `traffic` has no specification, because checking one could fail a host in mid-window.
argument_specs:
  main:
    short_description: Read the settings back, prove them with captured RDMA traffic, and fail unless both hold
    options:
      roce_proof:
        description: The least evidence that passes. V(wire) (the default), V(traffic) or V(readback).
        type: raw
      roce_verify_dir:
        description: Where the proof is written. The default is C(verify) under C(roce_evidence_dir).
        type: str
      roce_verify_pairs:
        description: Pairs such as V([host1, host2]) or V([host1:mlx5_0, host2:mlx5_1]). The default is by rail.
        type: raw
      roce_verify_hosts:
        description: Prove only these of the play's hosts.
        type: raw
      roce_verify_peers:
        description: The hosts that may be servers. The default is all of C(roce_hosts), also outside C(--limit).
        type: raw
      roce_verify_paths:
        description: Any of V(gid), V(gid_v1) and V(cm). The default is V(gid) and V(cm).
        type: raw
      roce_verify_min_gbps:
        description: A test that carries less fails. There is no floor by default.
        type: raw
      roce_verify_seconds:
        description: How long each test sends. The default is 2 seconds.
        type: raw
      roce_verify_timeout:
        description: When a client is stopped. The default is 30 seconds.
        type: raw
      roce_verify_capture:
        description: V(headers) (the default), V(full) or V(none).
        type: raw
      roce_verify_packets:
        description: How many packets each end captures. The default is 1000.
        type: raw
      roce_verify_first_port:
        description: Servers take free ports from this one on. The default is 18515.
        type: raw
      roce_verify_switch_counters:
        description: Read the switches' queue counters before and after. The default is true.
        type: raw
