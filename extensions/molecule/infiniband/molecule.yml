---
# The subnet_manager playbook against real opensm on ibsim: converge, idempotence, failover, rollback.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    ANSIBLE_NO_TARGET_SYSLOG: "true"
    INFINIBAND_LAB: ${MOLECULE_PROJECT_DIRECTORY}/build/molecule-infiniband
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}:${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/build/molecule-infiniband/inventory.json
scenario:
  test_sequence: [destroy, create, converge, idempotence, side_effect, verify, destroy]
