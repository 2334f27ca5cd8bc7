---
argument_specs:
  main:
    short_description: Restore what a change recorded on a host, switch or subnet manager
    options:
      roce_change_id:
        description: The name of the change, such as V(CHG0042).
        type: raw
      roce_allow_disruption:
        description: Consent to writes that interrupt traffic.
        type: raw
      roce_rollback_force:
        description: Also restore values that someone has changed since.
        type: raw
      roce_switch_transport:
        description: V(cli), the default, or V(rest), whose options are the other C(roce_switch_*) variables.
        type: raw
      roce_journal_dir:
        description: Where the journals of REST switches are kept.
        type: raw
