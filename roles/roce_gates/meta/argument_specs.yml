---
argument_specs:
  main:
    short_description: Check that a change may begin
    options:
      roce_window_start:
        description: When the window opens, in ISO 8601 with a zone.
        type: raw
      roce_window_end:
        description: When it closes.
        type: raw
      roce_rollback_reserve:
        description: How much of its end is kept for rollback. The default is V(5m).
        type: raw
      roce_oob_confirmed:
        description: The operator has console access to every node.
        type: raw
      roce_allow_production:
        description: Admit nodes in the group C(production).
        type: raw
      roce_gates_nodes:
        description: The nodes that would be changed. The default is the play's.
        type: list
        elements: str
      roce_gates_enforce:
        description: Fail unless every gate passes. The default is true.
        type: bool
      roce_gates_preflight:
        description: Also require each node's pre-flight snapshot. The default is false.
        type: bool
      roce_gates_never_production:
        description: Refuse production whatever else is set. The default is false.
        type: bool
