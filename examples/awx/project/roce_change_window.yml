---
- name: Run the change_window playbook
  ansible.builtin.import_playbook: rdmaops.fabric.change_window

# Check mode only reports the gates. A pre-flight that is launched alone has no window, and is not held to them.
- name: Offer no approval for a run that would be refused
  hosts: all
  gather_facts: false
  tasks:
    - name: Fail the pre-flight
      ansible.builtin.fail:
        msg: "There is nothing to approve, since a real run would be refused: {{ roce_result.refusals | join('. ') }}"
      run_once: true
      when: roce_window_start is defined and roce_result.refusals | default([]) != []
