---
argument_specs:
  main:
    short_description: Audit the play's nodes, or saved snapshots
    options:
      roce_snapshots_dir:
        description: A directory of saved snapshots, or a list of them, to audit in place of the live nodes.
        type: raw
      roce_previous_snapshots_dir:
        description: A directory of earlier snapshots, against which error counters are compared.
        type: raw
      roce_audit_waivers:
        description: Faults to accept, each with C(rule), C(node) and C(reason).
        type: raw
      roce_audit_fail_on:
        description: The mildest severity that fails the run, a list of severities, or V(never). The default is V(error).
        type: raw
      roce_audit_dir:
        description: Where the reports go. The default is C(audit) in the evidence directory, or in the change's.
        type: raw
