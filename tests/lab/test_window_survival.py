"""Whatever dies, each node ends verified on the new settings or back on its old ones, and the operator is told."""

import json
import re

import pytest

from lab.kernel.inventory import GUESTS, HOSTS
from lab.kernel.lab import open_window
from lab.kernel.state import fabric_state, node_state
from lab.kernel.support import wait_until

pytestmark = pytest.mark.slow

# Long enough to reach mid-window on a busy machine; the tests then wait it out.
SHORT_DEADLINE = {"roce_confirm_timeout": 150, "roce_rollback_reserve": 0}


def start_window(lab, change_id="CHG0042", **variables):
    quick = {"roce_proof": "readback", "roce_batches": "100%"}
    return lab.start_playbook("change_window", **quick, **open_window(change_id), **variables)


def wait_in_window(run, condition, what):
    def reached():
        assert run.returncode is None, f"the window ended before {what}:\n{run.output}"
        return condition()

    wait_until(reached, what, timeout=900)


def window_held_after_its_writes(lab):
    """A window that has changed every node and confirmed none, and the file that lets it go on."""
    held, release = lab.workdir / "held", lab.workdir / "release"
    hook = ["sh", "-c", 'touch "$1"; until [ -e "$2" ]; do sleep 0.2; done', "hold", str(held), str(release)]
    run = start_window(lab, roce_resume_command=hook, **SHORT_DEADLINE)
    wait_in_window(run, held.exists, "the hosts were changed")
    assert [lab.cm(host) for host in HOSTS] == [(2, 106)] * 2, run.output
    return run, release


def journal(lab, host, change_id="CHG0042"):
    return json.loads(lab.ssh(host, f"rdmaops status {change_id} --json"))[0]


def wait_for_timer(lab, host):
    wait_until(lambda: journal(lab, host)["state"] != "open", f"{host}'s timer", timeout=400, interval=8)
    change = journal(lab, host)
    assert (change["state"], change["closed_by"]) == ("rolled_back", "timer")


def states_by_status_playbook(lab, change_id="CHG0042"):
    output = lab.playbook("status", roce_change_id=change_id, check=False).output
    return dict(re.findall(r"((?:host|leaf)\d)  +(\w+)  ", output))


def test_timers_or_the_console_undo_the_change_when_the_controller_is_killed(lab):
    before = fabric_state(lab)
    run, _ = window_held_after_its_writes(lab)
    run.kill()
    assert node_state(lab, "leaf1") != before["leaf1"]

    assert "CHG0042: open" in lab.ssh("host2", "rdmaops status")
    assert "would be restored" in lab.ssh("host2", "rdmaops rollback CHG0042 --check")
    assert lab.cm("host2") == (2, 106)
    lab.ssh("host2", "rdmaops rollback CHG0042")
    assert journal(lab, "host2")["closed_by"] == "operator"
    assert "rdmaops" not in lab.ssh("host2", "systemctl list-timers")

    wait_for_timer(lab, "host1")
    wait_until(lambda: node_state(lab, "leaf1") == before["leaf1"], "the switch's commit-confirm", interval=5)
    assert fabric_state(lab) == before
    assert states_by_status_playbook(lab) == dict.fromkeys(GUESTS, "rolled_back")


def test_a_host_that_loses_its_management_link_restores_itself(lab):
    before = fabric_state(lab)
    run, release = window_held_after_its_writes(lab)
    lab.set_management_link("host1", up=False)
    lab.disconnect("host1")
    release.touch()

    assert run.wait(check=False).returncode != 0
    nodes = lab.window_record()["nodes"]
    states = {name: node["state"] for name, node in nodes.items()}
    assert states == {"host1": "unreachable", "host2": "rolled_back", "leaf1": "rolled_back"}, run.output
    assert f"itself at {nodes['host1']['restores_at']}" in run.output

    lab.set_management_link("host1", up=True)
    wait_for_timer(lab, "host1")
    assert fabric_state(lab) == before


@pytest.mark.parametrize(
    "moment",
    ["grep -qv '^0$' /sys/module/labnic/parameters/writes", "ls /etc/udev/rules.d/*rdmaops*.rules"],
    ids=["amid its writes", "persisted but not confirmed"],
)
def test_a_host_that_loses_power_boots_without_the_change(lab, moment):
    before = fabric_state(lab)
    run = start_window(lab)
    wait_in_window(run, lambda: lab.run("host2", moment).returncode == 0, "host2 was written to")
    lab.power_off("host2")

    assert run.wait(check=False).returncode != 0
    states = {name: node["state"] for name, node in lab.window_record()["nodes"].items()}
    assert states == {"host1": "rolled_back", "host2": "unreachable", "leaf1": "rolled_back"}, run.output

    lab.power_on("host2")
    change = journal(lab, "host2")
    assert (change["state"], change["closed_by"]) == ("rolled_back", "boot")
    assert lab.ssh("host2", "systemctl --failed --no-legend") == ""
    # A recorded v1 is restored. If the change never got that far, the reboot resets it, as any reboot would.
    recorded = any(record["setting"] == "cm.mode" for record in change["records"])
    assert lab.cm("host2") == (1 if recorded else 2, 0)
    lab.set_cm("host2", mode=1, tos=0)
    assert fabric_state(lab) == before


def test_two_windows_at_once_never_mix(lab):
    before = fabric_state(lab)
    wanted = {"CHG0001": 26, "CHG0002": 24}
    runs = {change_id: start_window(lab, change_id, roce_profile={"dscp": dscp}) for change_id, dscp in wanted.items()}
    winners = [change_id for change_id, run in runs.items() if run.wait(check=False).returncode == 0]

    assert len(winners) < 2
    for change_id in set(wanted) - set(winners):
        record = lab.window_record(change_id)
        assert record["outcome"] in ("refused", "rolled_back"), runs[change_id].output
        assert "is still open" in " ".join(record["reasons"])
    if winners:
        assert [lab.cm(host) for host in HOSTS] == [(2, wanted[winners[0]] * 4 + 2)] * 2
        lab.playbook("rollback", roce_change_id=winners[0], roce_allow_disruption=True)
    assert fabric_state(lab) == before
