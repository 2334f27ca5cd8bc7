"""Each InfiniBand rule, on snapshots of real opensm: a fault that triggers it, and a near miss that does not."""

import copy
import os
import signal
import time

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.log import read_log
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.rules.infiniband import RULES
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from lab.ib.fabric import Fabric
from lab.ib.site import wait_for
from tests.support.infiniband import GUID, OPEN_TABLES, STORAGE, needs_opensm, snapshots
from tests.support.modules import succeed

pytestmark = needs_opensm
CONFIG = "log_max_size 100\nforce_log_flush TRUE\n"
PARTITIONS = f"Default=0x7fff, ipoib : ALL, SELF=full;\nstorage=0x10 : {GUID['storage1']}=full, {GUID['compute1']};\n"


def findings(facts):
    files = {name: {"kinds": ["subnet_manager"], "intent": {}, "subnet_manager": item} for name, item in facts.items()}
    return audit(files)["findings"]


def fired(facts):
    return {(finding["rule"], finding["node"], finding["severity"]) for finding in findings(facts)}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    with Fabric.build(tmp_path_factory.mktemp("ib")).running() as fabric:
        for host, priority in (("sm1", 15), ("sm2", 10)):
            fabric.file(host, "opensm.conf").write_text(f"{CONFIG}sm_priority {priority}\nrouting_engine minhop\n")
            fabric.file(host, "partitions.conf").write_text(PARTITIONS)
        fabric.start_managers()
        return snapshots(fabric, settle=30)


def test_the_facts(healthy):
    (instance,), (subnet,) = healthy["sm1"]["instances"], healthy["sm1"]["subnets"]
    assert [(item["guid"], item["state"], item["priority"]) for item in subnet["managers"]] == [
        (GUID["sm1"], "master", 15),
        (GUID["sm2"], "standby", 10),
    ]
    ports = {port["description"]: port for port in subnet["ports"]}
    assert set(ports) == set(OPEN_TABLES) and len({port["lid"] for port in ports.values()} - {0}) == len(ports)
    assert ports["storage1"]["pkeys"] == ["0x7fff", "0x8010"]
    assert instance["log"]["routing_engine"] == "minhop" and instance["log"]["sweeps"] >= 1
    assert findings(healthy) == []


@pytest.mark.parametrize("last_to_sweep", ["sm1", "sm2"])
def test_two_masters_with_different_keys(make_fabric, last_to_sweep):
    fabric = make_fabric(managers=())
    for host, key in (("sm1", "0x11"), ("sm2", "0x22")):
        fabric.file(host, "opensm.conf").write_text(f"{CONFIG}sm_key {key}\n")
    fabric.start_rival_masters(last_to_sweep)
    facts = snapshots(fabric)
    for seen in (facts, {"sm1": facts["sm1"]}, {"sm2": facts["sm2"]}):
        (finding,) = (item for item in findings(seen) if item["severity"] == "error")
        assert finding["rule"] == "ib-two-masters" and "sm_key values" in finding["summary"]


def test_one_typing_error_opens_the_fabric(make_fabric):
    fabric = make_fabric(config=CONFIG)
    assert fired(snapshots(fabric)) == {("ib-fabric-open", "sm1", "info")}
    for host in ("sm2", "sm1"):
        succeed(fabric.system(host), "opensm_partitions", {"partitions": [STORAGE], "allow_disruption": True})
    file = fabric.file("sm1", "partitions.conf")
    file.write_text(file.read_text().replace(" ;", " ;;"))
    assert ("ib-partitions-rejected", "sm1", "error") in fired(snapshots(fabric))
    os.kill(fabric.pid_of("sm1"), signal.SIGHUP)
    wait_for(lambda: fabric.tables() == OPEN_TABLES, "the fabric to open")
    top = findings(snapshots(fabric))[0]
    assert (top["rule"], top["node"], top["severity"]) == ("ib-fabric-open", "sm1", "error")


def test_losing_the_standby_and_then_the_master(make_fabric):
    fabric = make_fabric(config=f"{CONFIG}routing_engine ftree\n")
    assert ("ib-routing-fallback", "sm1", "warning") in fired(snapshots(fabric))
    fabric.stop_manager("sm2")
    assert fired(snapshots(fabric)) >= {("ib-no-standby", "sm1", "warning"), ("ib-manager-down", "sm2", "warning")}
    fabric.stop_manager("sm1")
    assert findings(snapshots(fabric))[0]["rule"] == "ib-no-master"


def instance(facts, host="sm1"):
    return facts[host]["instances"][0]


def each(facts, part, guid, **values):
    for snapshot in facts.values():
        next(item for item in snapshot["subnets"][0][part] if item["guid"] == guid).update(values)


def add_function(facts, **values):
    function = {"device": "mlx5_2", "guid": "0x00000000000000aa", "lid": 0xFFFF, "virtual_function": True}
    facts["sm2"]["ports"].append({**facts["sm2"]["ports"][0], **function, **values})


def standby_storage(facts):
    return instance(facts, "sm2")["partitions"]["partitions"][1]


# For each rule: the node to be named, the fault, and the near miss.
CASES = {
    "ib-no-master": (
        "sm1",
        lambda facts: each(facts, "managers", GUID["sm1"], state="discovering"),
        lambda facts: facts["sm2"]["subnets"][0]["managers"].pop(0),
    ),
    "ib-two-masters": (
        "sm1",
        lambda facts: each(facts, "managers", GUID["sm2"], state="master"),
        # sm1 was read a moment before a handover ended; sm2's own word counts.
        lambda facts: facts["sm1"]["subnets"][0]["managers"][1].update(state="master"),
    ),
    "ib-fabric-open": (
        "sm1",
        lambda facts: [
            each(facts, "ports", port["guid"], pkeys=["0xffff"]) for port in facts["sm1"]["subnets"][0]["ports"]
        ],
        lambda facts: each(facts, "ports", GUID["compute2"], pkeys=["0xffff"]),
    ),
    "ib-partitions-rejected": (
        "sm2",
        lambda facts: instance(facts, "sm2")["partitions"].update(error="line 2", partitions=[]),
        lambda facts: instance(facts, "sm2")["partitions"].update(warnings=["line 2"]),
    ),
    "ib-partitions-differ": (
        "sm2",
        lambda facts: standby_storage(facts)["members"].pop(),
        lambda facts: standby_storage(facts).update(name="other", members=standby_storage(facts)["members"][::-1]),
    ),
    "ib-tables-differ": (
        "sm1",
        lambda facts: each(facts, "ports", GUID["compute1"], pkeys=["0x7fff", "0x8010"]),
        lambda facts: each(facts, "ports", GUID["compute1"], pkeys=["0x7fff", "0x0010"]),
    ),
    "ib-manager-on-vf": (
        "sm2",
        lambda facts: facts["sm2"]["ports"][0].update(virtual_function=True),
        add_function,
    ),
    "ib-wrong-master": (
        "sm2",
        lambda facts: each(facts, "managers", GUID["sm1"], priority=9),
        lambda facts: each(facts, "managers", GUID["sm1"], priority=10),
    ),
    "ib-manager-down": (
        "sm2",
        lambda facts: facts["sm2"]["ports"][0].update(link_up=False, state="DOWN"),
        lambda facts: facts["sm2"]["ports"][0].update(state="INIT"),
    ),
    "ib-no-standby": (
        "sm1",
        lambda facts: each(facts, "managers", GUID["sm2"], state="inactive"),
        # A standby outside the inventory is still one.
        lambda facts: facts.pop("sm2"),
    ),
    "ib-vf-without-lid": ("sm2", lambda facts: add_function(facts, state="DOWN"), add_function),
    "ib-routing-fallback": (
        "sm1",
        lambda facts: instance(facts)["options"].update(routing_engine="ftree,updn"),
        lambda facts: instance(facts)["options"].update(routing_engine="ftree,minhop"),
    ),
    "ib-constant-sweeping": (
        "sm1",
        lambda facts: instance(facts)["log"].update(recent_sweeps=60, minutes_with_sweeps=10),
        lambda facts: instance(facts)["log"].update(recent_sweeps=60, minutes_with_sweeps=2),
    ),
    "ib-log-uncapped": (
        "sm2",
        lambda facts: instance(facts, "sm2")["options"].update(log_max_size="0"),
        lambda facts: instance(facts, "sm2")["options"].update(log_max_size="0x1"),
    ),
    "ib-file-misread": (
        "sm1",
        lambda facts: instance(facts).update(complaints=['Unrecognized token: "virt_enabled"']),
        lambda facts: instance(facts)["options"].update(virt_enabled="2"),
    ),
}


@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
def test_trigger_and_near_miss(healthy, rule):
    node, fault, near_miss = CASES[rule]
    broken, nearly = copy.deepcopy(healthy), copy.deepcopy(healthy)
    fault(broken)
    near_miss(nearly)
    assert (rule, node) in {hit[:2] for hit in fired(broken) if hit[2] in ("error", "warning")}
    assert rule not in {hit[0] for hit in fired(nearly)}


def test_what_could_not_be_read_is_unknown(healthy):
    facts = copy.deepcopy(healthy)
    each(facts, "ports", GUID["compute1"], pkeys=None)
    facts["sm2"].update(subnets=[], errors={"subnet of mlx5_0/1": "the command ibnetdiscover is not installed"})
    assert fired(facts) == {("ib-tables-differ", "sm1", "unknown"), ("ib-manager-down", "sm2", "unknown")}


def test_the_log_counts_only_this_process_and_recent_minutes(tmp_path):
    def line(age, text):
        return f"{time.strftime('%b %d %H:%M:%S', time.localtime(time.time() - age))} 000001 [AB] 0x02 -> {text}\n"

    earlier = [line(4000, "ftree tables configured on all switches"), line(4000, "SUBNET UP"), line(3000, "OpenSM 3")]
    sweeps = [line(age, "SUBNET UP") for age in (2000, 450, 210, 200, 30)]
    (tmp_path / "log").write_text("".join([*earlier, *sweeps, line(5, "smi_rcv: ERR 2F18: no key"), "cut sh"]))
    log = read_log(System(None), str(tmp_path / "log"))
    assert (log["routing_engine"], log["sweeps"], log["recent_sweeps"], log["minutes_with_sweeps"]) == (None, 5, 4, 3)
    assert log["recent_errors"] == {"ERR 2F18": 1}
