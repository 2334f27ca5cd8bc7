"""Users' hooks, run from a real action in a real ansible-playbook."""

import json
import signal
import time
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.hooks import temporary_project

# It detaches a grandchild that ignores SIGTERM, and then hangs.
HANG = """(setsid sh -c 'trap "" TERM; echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600' "$1" &); sleep 600"""


@pytest.fixture
def project(tmp_path):
    with temporary_project(tmp_path) as project:
        yield project


def is_running(pid_file):
    try:
        return Path(f"/proc/{pid_file.read_text().strip()}/cmdline").read_bytes() != b""
    except (FileNotFoundError, ProcessLookupError):
        assert pid_file.exists()
        return False


def wait_until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def test_only_a_hook_that_reaches_its_end_succeeds(project):
    handled = """
- {fail: {msg: minor}, ignore_errors: true}
- {block: [fail: {msg: caught}], rescue: [debug: {msg: rescued}]}
- {debug: {msg: hunter2}, no_log: true}
- ping:
- meta: end_play
- fail:
"""
    handled, failed, hidden, unreachable, misspelt = project.run(
        [
            project.tasks(handled),
            project.tasks("- {block: [{name: Ask, fail: {msg: jobs remain}}], always: [meta: end_play]}"),
            project.tasks("- {name: Log in, fail: {msg: hunter2}, no_log: true}"),
            project.tasks("- {name: Call, ping: {}, delegate_to: '{{ item }}', loop: [lost]}"),
            project.tasks("- no_such_module: {}"),
        ]
    )
    assert handled == {"failure": None, "output": ["failed (ignored): fail: minor", "failed: fail: caught", "rescued"]}
    assert failed["failure"] == "task 'Ask' failed: jobs remain"
    assert "'Log in' failed" in hidden["failure"] and "hunter2" not in str(hidden)
    assert "lost is unreachable" in unreachable["failure"] and "no route to host" in unreachable["failure"]
    assert "no_such_module" in misspelt["failure"] and "hook4.yml:1" in misspelt["failure"]


def test_a_hook_that_hangs_is_ended_whole_and_its_facts_reach_the_next(project):
    project.script("bin/hang", HANG)
    pids = [project.directory / name for name in ("of-tasks", "of-command")]
    hanging = f"""
- {{debug: {{msg: "{{{{ roce_run.text }}}}"}}, register: made}}
- set_fact: {{silence: s-7}}
- {{name: Wait for jobs, command: hang {pids[0]}}}
"""
    tasks, command, later = project.run(
        [
            project.tasks(hanging, timeout=15, run={"text": "{{ 6 * 7 }}"}),
            {"argv": ["hang", str(pids[1])], "timeout": 2},
            project.tasks('- debug: {msg: "{{ silence }} {{ made.msg }}"}', node="gpu2"),
        ]
    )
    assert tasks["failure"] == "it was stopped after 15 s (roce_hook_timeout), in task 'Wait for jobs'"
    assert command["failure"] == "it was stopped after 2 s (roce_hook_timeout)"
    assert not any(map(is_running, pids))
    assert later == {"failure": None, "output": ["s-7 {{ 6 * 7 }}"]}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hook_ends_with_the_controller(project, number):
    project.script("bin/hang", HANG)
    pid = project.directory / "pid"
    with project.start([{"argv": ["hang", str(pid)]}]) as controller:
        wait_until(pid.exists)
        assert is_running(pid)
        controller.send_signal(number)
        wait_until(lambda: not is_running(pid) and not list(project.scratch.iterdir()))


@pytest.mark.parametrize("check", [False, True])
def test_a_hook_sees_the_runs_variables_and_typed_passwords(project, check):
    vault = VaultLib([("default", VaultSecret(b"open sesame"))])
    project.write("inventory/group_vars/gpus.yml", vault.encrypt("token: from-file").decode())
    project.write("inventory/host_vars/gpu1.yml", f"key: !vault {json.dumps(vault.encrypt('inline').decode())}")
    project.write("site/secret.yml", vault.encrypt("late: included").decode())
    project.write("site/roles/greet/tasks/main.yml", "- debug: {msg: from a role}")
    project.write("extra.yml", "hall: h9\nsurvey: !unsafe '{{ 1 + 1 }}'")
    hook = """
- include_vars: secret.yml
- debug:
    msg:
      - "{{ place }}, {{ hostvars.gpu2.place }}, {{ groups.gpus | join('+') }}, {{ from_wrapper }}, {{ survey }}"
      - "{{ [token, key, late] | join(' ') | upper }}"  # Newer releases mask vaulted text that is unchanged.
      - "{{ roce_run.reasons[0] }}"
      - "check {{ ansible_check_mode }}"
  vars: {hall: loses to the extra variable}
  run_once: true
- {name: Here, copy: {dest: "{{ playbook_dir }}/here", content: "{{ roce_run.reasons[0] }}"}}
- {ping: {}, delegate_to: localhost}
- {ping: {}, delegate_to: head}
- import_role: {name: greet}
"""
    text = "{{ lookup('env', 'HOME') }} {% broken"
    options = ["--limit", "gpu2", "-e", "@extra.yml", "--ask-vault-pass", "--become", *["--check"] * check]
    (result,) = project.run([project.tasks(hook, run={"reasons": [text]})], *options, typed="open sesame\n")
    variables = ["r1 in h9, r2 in h9, gpu1+gpu2, wrapped, {{ 1 + 1 }}", "FROM-FILE INLINE INCLUDED"]
    assert result == {"failure": None, "output": [*variables, text, f"check {check}", "changed: Here", "from a role"]}
    written = project.directory / "site/here"
    assert not written.exists() if check else written.read_text() == text
    assert not any(b"sesame" in path.read_bytes() for path in project.scratch.rglob("*") if path.is_file())


def test_the_hook_host_gets_the_runs_connection_options_and_typed_become_password(project):
    project.script("inventory/ssh", f'echo "$*" > {project.directory}/ssh-arguments; exit 255')
    # Like sudo, it prompts for the password and then runs its last argument.
    project.script(
        "bin/sudo",
        'while [ $# -gt 1 ]; do [ "$1" != -p ] || printf %s "$2" >&2; shift; done\n'
        'read -r PASSWORD; export PASSWORD; exec sh -c "$1"',
    )
    project.write("inventory/host_vars/gpu1.yml", "ansible_become_password: only for gpu1")
    project.write("inventory/host_vars/head.yml", "{ansible_become: null, ansible_become_exe: sudo}")
    calls = [{"argv": ["sh", "-c", '[ "$PASSWORD" = "typed words" ]'], "hook_host": host} for host in ("head", "lost")]
    options = ["-b", "-K", "-u", "operator", "--private-key", "/keys/k", "--ssh-common-args=-oCompression=no"]
    head, lost = project.run(calls, *options, typed="typed words\n")
    assert head == {"failure": None, "output": []}
    assert lost["failure"].startswith("lost is unreachable")
    arguments = (project.directory / "ssh-arguments").read_text()
    assert all(word in arguments for word in ("operator", "/keys/k", "-oCompression=no"))


@pytest.mark.parametrize("hook_host", [None, "head"])
def test_a_command_gets_its_arguments_as_they_are_and_only_status_0_succeeds(project, hook_host):
    project.script("bin/show", 'printf "%s\\n" "$ROCE_CHANGE_ID" "$@"')
    project.script("bin/refuse", "seq 5000 >&2; echo jobs remain >&2; exit 3")
    words = ["$HOME", "~", "a b; c", "{{ 1 + 1 }}"]
    commands = (["show", *words], ["refuse"], ["no-such-command"])
    shown, refused, missing = project.run([{"argv": argv, "hook_host": hook_host} for argv in commands])
    assert shown == {"failure": None, "output": ["CHG1", *words]}
    assert refused["failure"].startswith("exit status 3: ") and refused["failure"].endswith("5000 jobs remain")
    assert len(refused["failure"]) < 400
    assert "No such file" in missing["failure"] or "Error executing command" in missing["failure"]


def test_a_task_file_is_found_and_checked_before_it_is_needed(project):
    project.write("site/playbook.yml", "- hosts: all")
    project.write("inventory/mapping.yml", "tasks: []")
    project.write("broken.yml", "- debug:\n  msg: [hunter2\n")
    names = ("missing.yml", "playbook.yml", "mapping.yml", "broken.yml")
    missing, playbook, mapping, broken = (result["invalid"] for result in project.run([{"path": n} for n in names]))
    assert all(str(project.directory / place / "missing.yml") in missing for place in ("", "site", "inventory"))
    assert "site/playbook.yml is a playbook" in playbook
    assert "inventory/mapping.yml is not a list of tasks" in mapping
    assert "broken.yml cannot be read as YAML: line 3" in broken and "hunter2" not in broken
