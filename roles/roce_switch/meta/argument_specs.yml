---
argument_specs:
  main:
    short_description: Bring an NVUE switch to the RoCE profile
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
      roce_switch_settings:
        description: Further settings, as the C(settings) of M(rdmaops.fabric.nvue_roce_profile).
        type: dict
      roce_switch_transport:
        description: V(cli), the default, or V(rest), whose options are the other C(roce_switch_*) variables.
        type: raw
      roce_journal_dir:
        description: Where the journals of REST switches are kept.
        type: raw
