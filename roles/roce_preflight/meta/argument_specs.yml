---
# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.
argument_specs:
  main:
    short_description: Save each node's pre-flight snapshot, once per change
    version_added: 1.0.0
    description:
      - Save each node's pre-flight snapshot, once per change. Its README has an example.
    options:
      roce_change_id:
        description: The name of the change, such as C(CHG0042).
        type: str
      roce_evidence_dir:
        description: Where evidence goes. The default is C(evidence).
        type: str
      roce_preflight_dir:
        description: A further directory for the snapshot, which is overwritten on each run.
        type: str
      roce_preflight_plan:
        description: Add the writes that would bring the node to its profile. The default is C(false).
        type: bool
      roce_preflight_required:
        description: Fail if the node could not be read. The default is C(true).
        type: bool
