---
- name: Judge the fabric and write the reports
  rdmaops.fabric.roce_audit:
    step: report
  run_once: true
  register: roce_audit_result

- name: Hand the result to AWX
  ansible.builtin.set_stats:
    data:
      roce_audit_summary:
        verdict: "{{ roce_audit_result.verdict }}"
        counts: "{{ roce_audit_result.counts }}"
        findings: "{{ roce_audit_result.findings }}"
        report: "{{ roce_audit_result.report }}"
    aggregate: false
  run_once: true

- name: Fail on the findings that roce_audit_fail_on names
  ansible.builtin.fail:
    msg: "{{ roce_audit_result.problem }}"
  run_once: true
  when: roce_audit_result.problem | length > 0
