---
argument_specs:
  main:
    short_description: Bring a host to the RoCE profile, and keep it so across reboots
    options:
      roce_profile:
        description: The intent. Every key is optional.
        type: raw
      roce_profile_overrides:
        description: This node's departures from C(roce_profile).
        type: raw
      roce_change_id:
        description: The name of the change, such as V(CHG0042).
        type: raw
      roce_allow_disruption:
        description: Consent to writes that interrupt traffic.
        type: raw
      roce_allow_irreversible:
        description: Consent to writes that a rollback cannot wholly undo.
        type: raw
      roce_confirm:
        description: With C(roce_change_id), confirm the change at the end of the role. The default is true.
        type: bool
      roce_devices:
        description: RDMA device or netdev names, globs, or V(all). Writing needs this or C(roce_profile.subnets).
        type: raw
      roce_expected_ports:
        description: Fail unless this many ports match.
        type: raw
      roce_host_settings:
        description: Further settings, as the C(settings) of M(rdmaops.fabric.roce_host_profile).
        type: dict
