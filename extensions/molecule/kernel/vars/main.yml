---
scenario_dir: "{{ lookup('ansible.builtin.env', 'LAB_SCENARIO') }}"
lab_command: ["{{ ansible_playbook_python }}", -m, lab.kernel, --name, molecule]
