---
argument_specs:
  main:
    short_description: Save each node's pre-flight snapshot, once per change
    options:
      roce_change_id:
        description: The name of the change, such as V(CHG0042).
        type: raw
      roce_evidence_dir:
        description: Where evidence goes, relative to where the command was started. The default is V(evidence).
        type: raw
      roce_preflight_dir:
        description: A further directory for the snapshot, which is overwritten on each run.
        type: str
      roce_preflight_plan:
        description: Add the writes that would bring the node to its profile. The default is false.
        type: bool
      roce_preflight_required:
        description: Fail if the node could not be read. The default is true.
        type: bool
