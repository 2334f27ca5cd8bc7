---
argument_specs:
  main:
    short_description: Give InfiniBand subnet managers their options and the same partitions, verify, or roll back
    options:
      opensm_partitions:
        description:
          Every partition, as for M(rdmaops.fabric.opensm_partitions). Members may also be inventory hosts and groups.
        type: raw
      opensm_port_guids:
        description: On any host, its port GUIDs. Without it, they are found by the adapters' descriptions.
        type: raw
      opensm_priority:
        description: This host's priority, 0 to 15.
        type: raw
      opensm_master:
        description: The host that must win the election. Nothing is written if the priorities say otherwise.
        type: str
      opensm_routing_engine:
        description: One routing engine or several. A fallback to another rolls the change back.
        type: raw
      opensm_virt_enabled:
        description: Whether NVIDIA's build serves SR-IOV virtual functions.
        type: raw
      opensm_log_max_size:
        description: The log's cap, in MiB or with V(M) or V(G).
        type: raw
      opensm_sweep_interval:
        description: Seconds between light sweeps.
        type: raw
      opensm_polling_timeout:
        description: Milliseconds between a standby's polls of the master.
        type: raw
      opensm_polling_retries:
        description: How many polls may go unanswered before a standby takes over.
        type: raw
      opensm_options:
        description: Any other options of opensm.conf.
        type: raw
      opensm_keys:
        description: The secrets C(sm_key), C(sa_key), C(m_key), C(cc_key) and C(key_mgr_seed).
        type: raw
      opensm_config_file:
        description: The path of opensm.conf, where a host's instances use several.
        type: str
      opensm_partitions_file:
        description: The path of partitions.conf, where a host's instances use several.
        type: str
      opensm_start:
        description: Start and enable opensm. The default is true.
        type: raw
      opensm_stop_without_port:
        description: On a host with no live InfiniBand port, stop and disable opensm instead of refusing.
        type: raw
      opensm_settle_timeout:
        description: How long the election and the tables may take after the writes. The default is 120 s.
        type: raw
      opensm_unread_ports_allowed:
        description: How many ports may fail to give their pkey table. The default is 0.
        type: raw
      opensm_managers:
        description: Hosts that must all be in the play, so that C(--limit) cannot leave one with other partitions.
        type: raw
      opensm_gates:
        description:
          The gates from the role C(roce_gates). With them the run needs C(roce_change_id) and keeps evidence.
        type: raw
      roce_change_id:
        description: The name of the change. Without it, one is generated.
        type: raw
      roce_allow_disruption:
        description: Consent to a loss of access, or to a restart of opensm.
        type: raw
      roce_confirm_timeout:
        description: Each host undoes the change by itself unless it is confirmed within this time.
        type: raw
      roce_exclude:
        description: Subnet managers to leave out, such as one that is down.
        type: raw
