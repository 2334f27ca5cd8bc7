---
roce_verify_dir: "{{ roce_evidence_dir | default('evidence', true) }}/verify"
