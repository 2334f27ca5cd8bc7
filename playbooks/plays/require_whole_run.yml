---
# The lookup refuses what would skip even a task tagged `always`. It gives no hosts unless tags select tasks.
- name: Check that the whole playbook will run
  hosts: "{{ query('rdmaops.fabric.roce_whole_run') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  tasks:
    # A wrapper may import several playbooks, each with its own tags.
    - name: Forget any earlier check
      ansible.builtin.set_fact:
        __roce_selected: false
      run_once: true
      tags: [always]

    # It has no tags of its own, like every later task, so it runs only if they all do.
    - name: Note that the tags select this playbook
      ansible.builtin.set_fact:
        __roce_selected: true
      run_once: true

    - name: Refuse tags that leave the playbook out
      ansible.builtin.fail:
        msg: >-
          This playbook runs only as a whole, and the tags leave out its tasks. Run it without --tags and --skip-tags.
          In a playbook of your own, tag the import_playbook, and name that tag in --tags or --skip-tags.
      run_once: true
      when: not __roce_selected
      tags: [always]
