---
- name: Check the audit's variables
  rdmaops.fabric.roce_audit:
    step: start
  run_once: true
  register: __roce_audit_start

# A node that fails here becomes a finding, and the report is still written.
- name: Take the node's snapshot
  rdmaops.fabric.roce_snapshot:
    directory: "{{ __roce_audit_start.directory }}"
  when: __roce_audit_start.live
  register: __roce_audit_snapshot
  ignore_errors: true
  ignore_unreachable: true
