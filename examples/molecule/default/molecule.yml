---
# Rehearses your change window on a simulated copy of your nodes. Copy the directory `molecule` into your repository:
#
#   inventory/    or any other file or directory, named by ROCE_INVENTORY
#   snapshots/    the audit's evidence/audit/snapshots, or another directory, named by ROCE_SNAPSHOTS
#   molecule/
#
# Install the collection, and run `molecule test` there. The report is evidence/rehearsal/report.html.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/${ROCE_INVENTORY:-inventory}
        # As extra variables these outrank the inventory, so the job never reads a real node.
        - >-
          --extra-vars={"roce_snapshots_dir": "${MOLECULE_PROJECT_DIRECTORY}/${ROCE_SNAPSHOTS:-snapshots}",
          "roce_evidence_dir": "${MOLECULE_PROJECT_DIRECTORY}/evidence"}
scenario:
  # The playbook makes the copy, repeats the change, rolls it back and removes the copy by itself.
  test_sequence: [converge]
