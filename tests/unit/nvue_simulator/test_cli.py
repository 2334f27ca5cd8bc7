"""The `nv` command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue import yaml_text

ROOT = Path(__file__).resolve().parents[3]
PFC_3 = {"qos": {"roce": {}, "pfc": {"p": {"switch-priority": {"3": {}}}}}}


def patch_file(switch, text):
    return switch.nv("config patch change.yaml", read_file={"change.yaml": text}.__getitem__)


def test_set_is_pending_until_applied(switch):
    assert switch.nv("set interface swp1-2 link mtu 9000") == (0, "created [rev_id: 1]\n", "")
    wanted = {"interface": {"swp1-2": {"link": {"mtu": 9000}, "type": "swp"}}}
    assert (switch.nv_json("config diff"), switch.applied()) == ([{"set": wanted}], {})
    assert switch.nv("config apply -m CHG1") == (0, "applied_and_saved [rev_id: 1]\n", "")
    header, body = switch.nv_json("config show")
    assert (header["header"]["version"], body) == ("Cumulus Linux 5.16.5", {"set": wanted})
    assert (switch.nv_json("config diff"), switch.nv_json("config history")[0]["message"]) == ([], "CHG1")
    switch.nv("unset interface swp2")
    assert switch.nv("config diff -o commands")[1] == "nv unset interface swp2\n"


@pytest.mark.parametrize(("release", "on"), [("5.14.0", {"enable": "on"}), ("5.15.0", {"state": "enabled"})])
def test_bare_roce_turns_it_on_and_leaves_the_mode(make_switch, release, on):
    off = {key: {"on": "off", "enabled": "disabled"}[value] for key, value in on.items()}
    switch = make_switch(release, config={"qos": {"roce": {"mode": "lossy", **off}}})
    switch.nv("set qos roce")
    assert switch.config("pending") == {"qos": {"roce": {"mode": "lossy", **on}}}


@pytest.mark.parametrize(
    "line",
    [
        "",
        "set",
        "set qos roce enable on",
        "set qos roce mode",
        "set interface swp1 link mtu big",
        "set interface swp4-1 link mtu 9000",
        "show qos nothing",
        "show qos -o xml",
        "show qos -o",
        "config show --expand",
        "config verify",
        "config patch",
        "config patch /no/such/file",
        "config apply 7",
        "config apply --confirm-yes",
        "config apply startup --confirm 5",
    ],
)
def test_a_refused_command_changes_nothing(switch, line):
    rc, stdout, stderr = switch.nv(line)
    assert (rc, stdout, stderr[:7], switch.revisions_created()) == (1, "", "Error: ", 0)


@pytest.mark.parametrize(("release", "left"), [("5.15.0", None), ("5.16.0", {"p": {"switch-priority": {"2": {}}}})])
def test_unset_plus_set_of_one_object_works_from_5_16(make_switch, release, left):
    switch = make_switch(release, config=PFC_3)
    items = [{"unset": {"qos": {"pfc": {"p": None}}}}, {"set": {"qos": {"pfc": {"p": {"switch-priority": {2: {}}}}}}}]
    assert patch_file(switch, yaml.safe_dump(items))[0] == 0
    assert switch.config("pending")["qos"].get("pfc") == left


@pytest.mark.parametrize(("release", "rc"), [("5.12.0", 1), ("5.13.0", 0)])
def test_files_of_commands_arrive_in_5_13(make_switch, release, rc):
    assert patch_file(make_switch(release), "# change\nnv set qos roce mode lossy\n")[0] == rc


def test_an_unquoted_on_is_refused(make_switch):
    text = "- set:\n    qos:\n      roce:\n        enable: on\n"
    assert "True is not one of" in patch_file(make_switch("5.9.0"), text)[2]


@pytest.mark.parametrize("text", ["", "set: {}", "- set:\n  - 1", "- merge: {}", "- set:\n    a: [", "- set:\n  a\n b"])
def test_malformed_files(switch, text):
    assert (patch_file(switch, text)[0], switch.revisions_created()) == (1, 0)


def test_yaml_agrees_with_pyyaml():
    texts = ["on", "a: b # c", "it's", 'say "x"', "26", "", "swp1-4,6", "192.0.2.1/24", "2001:db8::1/64", "a#b"]
    document = [{"set": {text or "empty": {"text": text, "number": 0, "set": {}, "gone": None} for text in texts}}]
    assert yaml.safe_load(yaml_text.dump(document)) == document
    assert yaml_text.load(yaml_text.dump(document)) == document
    assert yaml_text.load("# note\n" + yaml.safe_dump(document).replace("\n", " # note\r\n")) == document


def test_replace_takes_what_show_prints_and_drops_the_rest(make_switch):
    switch = make_switch(config={**PFC_3, "interface": {"swp1-3": {"description": "to: host"}}})
    before, saved = switch.applied(), switch.nv("config show")[1]
    switch.edit_as("alice", {"system": {"hostname": "other"}}, apply=True)
    switch.nv("config replace /dev/stdin", stdin=saved)
    switch.nv("config apply")
    assert switch.applied() == before


def test_a_plain_apply_commits_the_accounts_other_edits_only(switch):
    switch.edit_as("cumulus", {"system": {"hostname": "colleague"}})
    switch.edit_as("alice", {"system": {"contact": "alice"}})
    switch.nv("set system timezone Etc/UTC")
    switch.nv("config apply")
    assert switch.applied() == {"system": {"hostname": "colleague", "timezone": "Etc/UTC"}}


def test_detach_attach_and_delete(switch):
    switch.nv("set system hostname a")
    switch.nv("config detach")
    assert (switch.nv_json("config diff"), switch.nv_json("config revision")["1"]["state"]) == ([], "detached")
    assert switch.nv("config attach applied -y")[1] == "attached [rev_id: 2]\n"
    switch.nv("config attach 1")
    switch.nv("config delete 2")
    assert (switch.config("pending"), list(switch.revisions())) == ({"system": {"hostname": "a"}}, ["1"])


def test_the_parent_revision_is_a_rollback_target(switch):
    for name in "ab":
        switch.edit_as("alice", {"system": {"hostname": name}}, apply=True)
    parent = switch.nv_json("config revision --applied")["applied"]["additional-data"]["parent-revision-id"]
    switch.nv(f"config apply {parent}")
    assert switch.nv_json("show system")["hostname"] == "a"


def test_confirm_timer(switch):
    switch.nv("set system hostname a")
    assert switch.nv("config apply --confirm 20m")[1] == "confirm [rev_id: 1]\n"
    switch.advance(600)
    assert 0 < int(switch.nv("config apply --confirm-status")[1].split()[-2]) <= 600
    switch.advance(601)
    assert (switch.nv("config apply 1 --confirm-yes")[0], switch.applied()) == (1, {})


@pytest.mark.parametrize(
    ("option", "typed", "rc"), [("", "", 1), ("--assume-no", "y", 1), ("", "y\n", 0), ("-y", "", 0)]
)
def test_prompt(switch, option, typed, rc):
    switch.hand_edit()
    switch.nv("set system hostname a")
    outcome = switch.nv(f"config apply {option}", stdin=typed)
    assert (outcome[0], "qos_features.conf" in outcome[1], bool(switch.hand_edited())) == (rc, True, bool(rc))


def test_a_failed_apply_leaves_the_edits_pending(make_switch):
    switch = make_switch("5.17.0")
    switch.nv("set qos pfc p switch-priority 3")
    for command in ("verify", "apply"):
        rc, _, stderr = switch.nv(f"config {command}")
        assert (rc, "pfc profile requires" in stderr) == (1, True)
    switch.nv("set qos roce")
    assert switch.nv("config verify")[1] == "dry_run_complete [rev_id: 1]\n"
    assert switch.applied() == {}


def test_faults_reach_the_cli(switch):
    switch.nv("set system hostname a")
    switch.inject("connection_lost")
    assert (switch.nv("config apply")[0], switch.applies()) == (1, 1)
    switch.nv("set system hostname b")
    switch.inject("hang_apply")
    switch.set_quirks(cli_always_exits_zero=True)
    rc, _, stderr = switch.nv("config apply")
    assert (rc, "timed out" in stderr, switch.applies()) == (0, True, 1)


def test_the_program_needs_only_the_standard_library(tmp_path):
    def run(*words):
        argv = [sys.executable, "-ES", "-m", "lab.nvue", "--state", str(tmp_path), *words]
        return subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)

    assert "create one with `init`" in run("nv", "show", "system").stderr
    assert "choose 5.0 to 5.18" in run("init", "--release", "4.4").stderr
    run("init", "--hostname", "leaf7", "--ports", "swp1,swp2")
    assert json.loads(run("nv", "show", "system", "-o", "json").stdout)["hostname"] == "leaf7"
