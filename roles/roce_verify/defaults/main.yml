---
# Written by `python -m tools.variable_reference` from plugins/plugin_utils/variable_table.py.
roce_verify_dir: "{{ roce_evidence_dir | default('evidence', true) }}/verify"
