---
# Needs the awx.awx collection, and CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN in the environment.
- name: Create the RoCE templates and workflows in AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - controller.yml
  tasks:
    - name: Create the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        kind: "{{ item.kind }}"
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ controller_credential_types }}"
      loop_control: &by_name
        label: "{{ item.name }}"

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ roce_awx_organization }}"
        project: "{{ roce_awx_project }}"
        inventory: "{{ roce_awx_inventory }}"
        execution_environment: "{{ roce_awx_execution_environment }}"
        credentials: "{{ roce_awx_credentials }}"
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type | default('run') }}"
        diff_mode: "{{ item.diff_mode | default(false) }}"
        job_slice_count: "{{ item.job_slice_count | default(1) }}"
        forks: 50
        extra_vars: "{{ roce_awx_storage_vars }}"
        ask_limit_on_launch: true
        ask_variables_on_launch: true
        survey_enabled: "{{ item.survey_spec is defined }}"
        survey_spec: "{{ item.survey_spec | default(omit) }}"
      loop: "{{ controller_templates }}"
      loop_control: *by_name

    - name: Create the workflows
      awx.awx.workflow_job_template:
        name: "{{ item.name }}"
        organization: "{{ roce_awx_organization }}"
        ask_limit_on_launch: true
        survey_enabled: true
        survey_spec: "{{ item.survey_spec }}"
        workflow_nodes: "{{ item.workflow_nodes }}"
      loop: "{{ controller_workflows }}"
      loop_control: *by_name
