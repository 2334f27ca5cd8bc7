---
# The change window on the real-kernel lab: converge, idempotence, rollback.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}
    LAB_SCENARIO: ${MOLECULE_PROJECT_DIRECTORY}/build/molecule-kernel
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/build/molecule-kernel/inventory
scenario:
  test_sequence: [destroy, create, converge, idempotence, side_effect, verify, destroy]
