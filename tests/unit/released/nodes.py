"""Simulated nodes in the state that a released journal describes."""

import json
from pathlib import Path

from tests.support.modules import succeed

FIXTURES = Path(__file__).parent / "fixtures"
CHANGE = {"change_id": "CHG1"}
JOURNAL = "/var/lib/rdmaops/changes/CHG1.journal"


def load(name):
    return json.loads((FIXTURES / name).read_text())


def events(journal, kind):
    """Read here by the documented format, so that the collection's reader has something to be held against."""
    found = (json.loads(line[9:]) for line in (FIXTURES / journal).read_text().splitlines())
    return [event for event in found if event["event"] == kind]


def recorded(journal):
    """The first and the last value of all that the change altered, by setting and target."""
    values = {}
    for event in events(journal, "wrote"):
        key = event["setting"], event["target"]
        values[key] = values.get(key, (event["before"],))[0], event["after"]
    return {key: pair for key, pair in values.items() if pair[0] != pair[1]}


def put_journal(system, journal):
    path = Path(system.path(JOURNAL))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((FIXTURES / journal).read_bytes())


def replay_on_host(host, journal):
    """Write the journal's values, whatever today's profile would derive: roll back its records turned around."""
    origin = {"format": 1, "node": host.name, "change_id": "REPLAY"}
    records = [
        {**origin, "setting": setting, "target": target, "before": after, "after": before}
        for (setting, target), (before, after) in reversed(recorded(journal).items())
    ]
    # The release's journal holds a priority map that ice ignores, so that map goes straight into the model.
    maps = {}
    for record in records:
        if record["setting"] == "nic.ets" and journal.startswith("ice/"):
            maps[record["target"]] = record["before"]["prio_tc"]
            record["before"] = {**record["before"], "prio_tc": list(range(8))}
    succeed(host.system(), "roce_rollback", {"records": records, "force": True})
    with host.edit() as model:
        for netdev, classes in maps.items():
            model["netdevs"][netdev]["hw"]["ets"]["prio_tc"] = classes


def replay_on_switch(switch, journal):
    revision = events(journal, "note")[-1]["value"]
    waiting = revision["phase"] == "waiting"
    assert switch.edit_as("cumulus", revision["patch"], apply=True, confirm=600 * waiting) == revision["revision"]


def cm_tos(host):
    return host.model["rdma"][next(iter(host.model["rdma"]))]["ports"]["1"]["cm_tos"]
