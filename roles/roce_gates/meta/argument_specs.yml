---
# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.
argument_specs:
  main:
    short_description: Check that a change may begin
    version_added: 1.0.0
    description:
      - Check that a change may begin. Its README has an example.
    options:
      roce_window_start:
        description: 'When the window opens. Type: time.'
        type: str
      roce_window_end:
        description: 'When the window closes. Type: time.'
        type: str
      roce_rollback_reserve:
        description: 'The end of the window that is kept for rollback; 4 hours at most. Type: duration.
          The default is C(5m).'
        type: str
      roce_oob_confirmed:
        description: 'You have console access to every node. Type: flag. The default is C(false).'
        type: raw
      roce_allow_production:
        description: 'Admit nodes in the group C(production). Type: flag. The default is C(false).'
        type: raw
      roce_gates_nodes:
        description: The nodes that would be changed. Unset, they are the play's.
        type: list
        elements: str
      roce_gates_enforce:
        description: Fail unless every gate passes. The default is C(true).
        type: bool
      roce_gates_preflight:
        description: Also require each node's pre-flight snapshot. The default is C(false).
        type: bool
      roce_gates_never_production:
        description: Refuse production whatever else is set. The default is C(false).
        type: bool
