---
# The change window on the simulated fabric: converge, idempotence, rollback.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    ANSIBLE_CONNECTION_PLUGINS: ${MOLECULE_PROJECT_DIRECTORY}/lab/sim/connection_plugins
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}:${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    SIMULATED_FABRIC: ${MOLECULE_PROJECT_DIRECTORY}/build/molecule-default
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/build/molecule-default/inventory.json
scenario:
  test_sequence: [destroy, create, converge, idempotence, side_effect, verify, destroy]
