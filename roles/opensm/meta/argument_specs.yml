---
# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.
argument_specs:
  main:
    short_description: Give InfiniBand subnet managers their options and the same partitions, verify,
      or roll back
    version_added: 1.0.0
    description:
      - Give InfiniBand subnet managers their options and the same partitions, verify, or roll back. Its
        README has an example.
      - Also takes the secret C(opensm_keys). Any of C(sm_key), C(sa_key), C(m_key), C(cc_key) and C(key_mgr_seed).
        Keep them in a vault.
    options:
      roce_change_id:
        description: The name of the change, such as C(CHG0042).
        type: str
      roce_confirm_timeout:
        description: 'One deadline for all batches and the proof, at which nodes undo an unconfirmed change
          by themselves; 20 hours at most. Type: duration. The default is C(1h).'
        type: str
      roce_exclude:
        description: Nodes to leave out altogether, also as peers.
        type: list
        elements: str
      roce_allow_disruption:
        description: 'Consent to writes that interrupt traffic, take away a partition''s access or restart
          opensm. Type: flag. The default is C(false).'
        type: raw
      roce_allow_incomplete_rollback:
        description: 'Take a new change although the node''s last one is C(rollback_incomplete). Type:
          flag. The default is C(false).'
        type: raw
      opensm_partitions:
        description: 'Every partition, as for the module C(opensm_partitions). Members may also be inventory
          hosts and groups. Type: list.'
        type: raw
      opensm_port_guids:
        description: 'On a member host, its port GUIDs. Unset, they are found by the adapters'' descriptions.
          Type: list.'
        type: raw
      opensm_priority:
        description: 'This manager''s priority in the election. Type: 0 to 15.'
        type: raw
      opensm_master:
        description: The host that must win. The run is refused if the priorities say otherwise.
        type: str
      opensm_routing_engine:
        description: 'One engine or several. If the log shows a fallback to another, the change is rolled
          back. Type: text or list.'
        type: raw
      opensm_virt_enabled:
        description: 'C(2) or C(true) for SR-IOV. Refused on the distributions'' builds, which would ignore
          it. Type: flag or number.'
        type: raw
      opensm_log_max_size:
        description: 'The log''s cap in MiB, or such as C(512M) or C(1G). Type: size.'
        type: raw
      opensm_sweep_interval:
        description: 'Seconds between light sweeps. Type: number.'
        type: raw
      opensm_polling_timeout:
        description: 'Milliseconds between a standby''s polls of the master. Type: number.'
        type: raw
      opensm_polling_retries:
        description: 'How many polls may go unanswered. With opensm''s defaults a failover takes about
          a minute. Type: number.'
        type: raw
      opensm_options:
        description: 'Any other option of opensm.conf. C(null) returns one to its default. Type: mapping.'
        type: raw
      opensm_start:
        description: 'Start and enable opensm. Type: flag. The default is C(true).'
        type: raw
      opensm_stop_without_port:
        description: 'On a host with no live InfiniBand port, stop and disable opensm instead of refusing.
          Type: flag. The default is C(false).'
        type: raw
      opensm_config_file:
        description: The path of opensm.conf, where one host's instances use several.
        type: str
      opensm_partitions_file:
        description: The path of partitions.conf, where one host's instances use several.
        type: str
      opensm_settle_timeout:
        description: 'How long the election and the tables may take after the writes. Keep it below C(roce_task_timeout).
          Type: duration. The default is C(2m).'
        type: str
      opensm_unread_ports_allowed:
        description: 'How many ports may fail to give their pkey table. Type: 0 to 65535. The default
          is C(0).'
        type: raw
      opensm_managers:
        description: Hosts that must all be in the play, so that C(--limit) cannot leave one with other
          partitions.
        type: list
        elements: str
      opensm_gates:
        description: 'The gates from the role C(roce_gates). With them the run needs C(roce_change_id)
          and keeps evidence. Type: list.'
        type: raw
