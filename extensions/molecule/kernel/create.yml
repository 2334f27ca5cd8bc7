---
- name: Start the real-kernel lab
  hosts: localhost
  gather_facts: false
  vars_files: [vars/main.yml]
  tasks:
    - name: Start the guests, and read their inventory's path and their state
      ansible.builtin.command:
        argv: "{{ lab_command + [item] }}"
      loop: [reset, inventory, state]
      changed_when: item == 'reset'
      register: lab

    - name: Make the scenario's directory
      ansible.builtin.file:
        path: "{{ scenario_dir }}/inventory"
        state: directory
        mode: "0755"

    - name: Save the inventory, an open window and the first state
      ansible.builtin.copy:
        content: "{{ item.value }}"
        dest: "{{ scenario_dir }}/{{ item.key }}"
        mode: "0644"
      loop: "{{ files | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      vars:
        files:
          inventory/lab.yml: "{{ lookup('ansible.builtin.file', lab.results[1].stdout) }}"
          inventory/window.json: "{{ {'all': {'vars': window}} | to_json }}"
          first-state.json: "{{ lab.results[2].stdout }}"
        window:
          roce_change_id: MOLECULE
          roce_window_start: "{{ now(utc=true).isoformat() }}Z"
          roce_window_end: "{{ '%Y-%m-%dT%H:%M:%SZ' | strftime(now().timestamp() + 7200, utc=true) }}"
          roce_oob_confirmed: true
          roce_allow_disruption: true
          roce_evidence_dir: "{{ scenario_dir }}/evidence"
          # tests/lab/test_window.py judges the wire.
          roce_proof: readback
