---
# What load.yml creates. The first five values name things that your AWX already has.
roce_awx_organization: Default
roce_awx_project: RoCE fabric
roce_awx_inventory: RoCE fabric
roce_awx_execution_environment: rdmaops-ee
roce_awx_credentials: [RoCE hosts]
# Must be durable, and mounted at this path in every job.
roce_awx_storage: /srv/rdmaops

roce_awx_storage_vars:
  roce_evidence_dir: "{{ roce_awx_storage }}/evidence"
  roce_journal_dir: "{{ roce_awx_storage }}/journals"

roce_awx_answer_kinds:
  - &text {type: text, required: true, question_description: ""}
  - &optional {type: text, required: false, question_description: ""}
  - &choice {type: multiplechoice, choices: ["no", "yes"], default: "no", required: true, question_description: ""}

roce_awx_questions:
  - &change_id {<<: *text, variable: roce_change_id, question_name: Change id, min: 1, max: 64}
  - &start {<<: *text, variable: roce_window_start, question_name: "Window start, such as 2026-03-01T01:00Z"}
  - &end {<<: *text, variable: roce_window_end, question_name: Window end}
  - &console {<<: *choice, variable: roce_oob_confirmed, question_name: "Do you have console access to every node?"}
  - &disruption {<<: *choice, variable: roce_allow_disruption, question_name: "Allow writes that interrupt traffic?"}
  - &irreversible {<<: *choice, variable: roce_allow_irreversible, question_name: "Allow irreversible writes?"}
  - &production {<<: *choice, variable: roce_allow_production, question_name: "Allow production nodes?"}
  - &exclude {<<: *optional, variable: roce_exclude, question_name: "Nodes to leave out, separated by commas"}
  - &force {<<: *choice, variable: roce_rollback_force, question_name: "Also restore values changed since?"}
  - &snapshots {<<: *text, variable: roce_snapshots_dir, question_name: A new directory on the durable storage}

controller_credential_types:
  - name: NVUE switch
    description: For switches that rdmaops.fabric reaches over REST. Give a user name and password, or a token.
    kind: cloud
    inputs:
      fields:
        - {id: username, label: User name, type: string}
        - {id: password, label: Password, type: string, secret: true}
        - {id: token, label: API token, type: string, secret: true}
    injectors:
      extra_vars:
        roce_switch_username: !unsafe "{{ username }}"
        roce_switch_password: !unsafe "{{ password }}"
        roce_switch_token: !unsafe "{{ token }}"

controller_templates:
  - name: RoCE pre-flight
    playbook: roce_change_window.yml
    job_type: check
    diff_mode: true
    survey_spec: {name: "", description: "", spec: [*change_id, *exclude]}
  - name: RoCE change
    playbook: roce_change_window.yml
    survey_spec: &change_survey
      name: ""
      description: ""
      spec: [*change_id, *start, *end, *console, *disruption, *irreversible, *production, *exclude]
  - name: RoCE recover
    playbook: roce_recover.yml
    survey_spec: {name: "", description: "", spec: [*change_id, *disruption, *exclude]}
  - name: RoCE rollback
    playbook: roce_rollback.yml
    survey_spec: {name: "", description: "", spec: [*change_id, *disruption, *force, *exclude]}
  - name: RoCE status
    playbook: roce_status.yml
    survey_spec: {name: "", description: "", spec: [*change_id]}
  - name: RoCE verify
    playbook: roce_verify.yml
  - name: RoCE audit
    playbook: roce_audit.yml
  - name: RoCE gather
    playbook: roce_gather.yml
    job_slice_count: 4
    survey_spec: &snapshots_survey {name: "", description: "", spec: [*snapshots]}

controller_workflows:
  # Its survey must not ask for roce_plan_digest: the answer would win over the pre-flight's artifact.
  - name: RoCE change window
    survey_spec: *change_survey
    workflow_nodes:
      - identifier: preflight
        unified_job_template: {name: RoCE pre-flight, type: job_template}
        related:
          success_nodes: [{identifier: approval}]
      - identifier: approval
        unified_job_template:
          name: Approve the RoCE plan
          description: Read the pre-flight job's plan. The change refuses any other.
          type: workflow_approval
          timeout: 0
        related:
          success_nodes: [{identifier: change}]
      - identifier: change
        unified_job_template: {name: RoCE change, type: job_template}
        related:
          failure_nodes: [{identifier: recover}]
      - identifier: recover
        unified_job_template: {name: RoCE recover, type: job_template}
  - name: RoCE audit of a large fleet
    survey_spec: *snapshots_survey
    workflow_nodes:
      - identifier: gather
        unified_job_template: {name: RoCE gather, type: job_template}
        related:
          success_nodes: [{identifier: audit}]
      - identifier: audit
        unified_job_template: {name: RoCE audit, type: job_template}
