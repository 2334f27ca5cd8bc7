import json
import subprocess
import sys
import zipfile

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.sonic.database import Database
from lab.sonic.stock import SECRET, stock_config
from tests.unit.sonic.conftest import apply, confirm, read, roll_back, run, whole_state

PORTS = ("Ethernet0", "Ethernet4", "Ethernet8")


def test_stock_needs_one_dscp_and_a_strict_queue_and_no_consent(switch):
    result = run(switch, "sonic_roce_profile", snapshot=True)
    assert {step["target"]: step["after"] for step in result["plan"]} == {
        "DSCP_TO_TC_MAP|AZURE|26": "3",
        "SCHEDULER|RDMAOPS_CNP|type": "STRICT",
        **{f"QUEUE|{port}|6|scheduler": "RDMAOPS_CNP" for port in PORTS},
    }
    assert SECRET not in json.dumps(result) and switch.saved() == switch.configuration()
    assert run(switch, "sonic_rollback", records=result["rollback"])["outcome"] == "restored"
    assert switch.saved()["DSCP_TO_TC_MAP|AZURE"]["26"] == "1"


def test_moving_pfc_needs_consent(switch):
    assert "set allow_disruption" in run(switch, "sonic_roce_profile", profile={"priority": 5}, fails=True)["msg"]


def without(*prefixes):
    return {key: row for key, row in stock_config().items() if not key.startswith(prefixes)}


def edited(key, **fields):
    config = stock_config()
    return {**config, key: {**config.get(key, {}), **fields}}


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        (edited("DEVICE_METADATA|localhost", switch_type="voq"), {}, "VOQ"),
        (edited("DEVICE_METADATA|localhost", asic_name="asic0"), {}, "multi-ASIC"),
        (edited("SWITCH|switch", roce_enable="True"), {}, "Enterprise SONiC"),
        (without("PORT_QOS_MAP"), {}, "no QoS tables"),
        (edited("PORT_QOS_MAP|Ethernet4", tc_to_pg_map="GONE"), {}, "waits for TC_TO_PRIORITY_GROUP_MAP|GONE"),
        (edited("SCHEDULER|scheduler.0", priority="1"), {}, "priority is unknown"),
        (edited("QUEUE|Ethernet0|0", scheduler="[SCHEDULER|scheduler.0]"), {}, "before 202111"),
        (edited("CABLE_LENGTH|AZURE", Ethernet4="7m"), {}, "Ethernet4: the switch has no headroom"),
        (stock_config(), {"profile": {"priority": 0}}, "also holds class 1"),
        (stock_config(), {"profile": {"priority": 1}}, "that of unmarked traffic"),
        (stock_config(), {"settings": {"pfc": []}}, "takes none, and got pfc"),
    ],
)
def test_a_refusal_names_its_reason_and_changes_nothing(make_switch, config, options, words):
    switch = make_switch(config)
    before = whole_state(switch)
    assert words in apply(switch, fails=True, **options)["msg"] and whole_state(switch) == before


def test_what_only_the_files_show_is_refused_too(make_switch):
    enterprise, several, other = make_switch(release="4.4.0-Enterprise_Base"), make_switch(), make_switch()
    several.makedirs("/var/run/redis0")
    other.remove("/etc/sonic/sonic_version.yml")
    for switch, words in ((enterprise, "Enterprise"), (several, "multi-ASIC"), (other, "check roce_switch_os")):
        assert words in apply(switch, fails=True)["msg"]
    assert "defaults" in read(enterprise)["not_verifiable"]


def test_the_sites_own_headroom_is_not_given_up(switch):
    tuned = {"pool": "ingress_lossless_pool", "size": "99", "xoff": "99", "dynamic_th": "0"}
    switch.put("CONFIG_DB", {"BUFFER_PROFILE|long": tuned, "BUFFER_PG|Ethernet0|3-4": {"profile": "long"}})
    switch.settle()
    assert "replace the headroom long" in apply(switch, profile={"priority": 5}, fails=True)["msg"]
    assert apply(switch)["changed"] and switch.configuration()["BUFFER_PG|Ethernet0|3-4"] == {"profile": "long"}


def test_a_setting_that_the_asic_rejects_undoes_the_change(switch):
    before = whole_state(switch)
    switch.orchestrator.rejects.add("PRIORITY_FLOW_CONTROL")
    result = apply(switch, profile={"priority": 5}, fails=True)
    assert "pfc_enable is [3, 4, 5] in CONFIG_DB and [3, 4] in ASIC_DB" in result["msg"]
    assert result["outcome"] == "restored" and whole_state(switch) == before


def test_a_rollback_is_not_done_until_the_asic_shows_it(switch):
    before = whole_state(switch)
    apply(switch)
    switch.stalled = True
    for _attempt in range(2):
        result = roll_back(switch, fails=True)
        assert result["state"] == "rollback_incomplete" and "does not run its configuration" in result["msg"]
    switch.stalled = False
    assert roll_back(switch)["state"] == "rolled_back" and whole_state(switch) == before


def test_the_timer_restores_at_once_and_in_full_while_forwarding_is_down(switch):
    before = switch.configuration()
    apply(switch, profile={"priority": 5}, confirm_timeout=600)
    for name in ("APPL_DB", "COUNTERS_DB"):
        switch.redis.flush(switch.databases[name])
    switch.sleep(600)
    assert switch.configuration() == before and switch.clock < 900
    assert "rollback_incomplete by timer" in switch.console("status")[1]


def test_other_peoples_work_is_neither_saved_nor_rolled_back(switch):
    apply(switch)
    theirs = {"SCHEDULER|scheduler.1": {"type": "DWRR", "weight": "50"}, "NTP_SERVER|192.0.2.1": {"NULL": "NULL"}}
    switch.put("CONFIG_DB", theirs)
    confirm(switch)
    saved = switch.saved()
    assert saved["DSCP_TO_TC_MAP|AZURE"]["26"] == "3" and saved["SCHEDULER|scheduler.1"]["weight"] == "15"
    assert "NTP_SERVER|192.0.2.1" not in saved and saved["TACPLUS|global"] == {"passkey": SECRET}
    roll_back(switch)
    assert {key: switch.configuration()[key] for key in theirs} == theirs


def test_a_change_that_rests_on_unsaved_rows_is_not_saved(switch):
    switch.put("CONFIG_DB", {"QUEUE|Ethernet0|7": {"wred_profile": "AZURE_LOSSLESS"}})
    saved = whole_state(switch)[2]
    apply(switch, profile={"cnp_priority": 7})
    assert "config save" in confirm(switch)["warnings"][0] and switch.saved() == saved


def test_a_field_that_someone_changed_stops_the_confirmation_and_is_left(switch):
    apply(switch)
    switch.put("CONFIG_DB", {"QUEUE|Ethernet0|6": {"scheduler": "scheduler.1"}})
    assert "no longer as change CHG1 left it" in confirm(switch, fails=True)["msg"]
    assert roll_back(switch, fails=True)["outcome"] == "partly restored"
    assert switch.configuration()["QUEUE|Ethernet0|6"] == {"scheduler": "scheduler.1"}


def test_an_object_that_someone_has_come_to_use_stays(switch):
    apply(switch)
    switch.put("CONFIG_DB", {"QUEUE|Ethernet0|7": {"scheduler": "RDMAOPS_CNP"}})
    assert "QUEUE|Ethernet0|7 has come to use it" in roll_back(switch, fails=True)["msg"]
    assert "SCHEDULER|RDMAOPS_CNP" in switch.configuration() and read(switch)["disagreements"] == []


def test_a_write_of_the_same_moment_wins(switch, monkeypatch):
    theirs, call = {"QUEUE|Ethernet0|6": {"scheduler": "scheduler.1"}}, Database.call
    before = switch.configuration()

    def racing(database, *commands):
        if ("EXEC",) in commands:
            switch.put("CONFIG_DB", theirs)
        return call(database, *commands)

    monkeypatch.setattr(Database, "call", racing)
    assert "someone else changed" in apply(switch, fails=True)["msg"]
    assert switch.configuration() == {**before, **theirs}


def test_a_boot_undoes_an_open_change_that_someone_saved(switch):
    before = whole_state(switch)
    apply(switch, profile={"mode": "lossy"}, confirm_timeout=600)
    switch.save()
    switch.reboot()
    assert whole_state(switch) == before and "rolled_back by boot" in switch.console("status")[1]


def test_records_cannot_name_other_tables(switch):
    record = {**apply(switch)["rollback"][0], "change_id": "OTHER", "target": "TACPLUS|global|passkey"}
    result = run(switch, "sonic_rollback", records=[record], fails=True)
    assert "no QoS or MTU field" in result["msg"] and SECRET not in json.dumps(result)


def test_the_timers_command_runs_by_itself(switch):
    apply(switch, confirm_timeout=600)
    command = switch.path("/usr/local/sbin/rdmaops")
    assert "rdmaops/_switch/sonic/setting.py" in zipfile.ZipFile(command).namelist()
    done = subprocess.run([sys.executable, "-I", "-S", command, "--help"], capture_output=True, text=True)
    assert done.returncode == 0 and "rollback" in done.stdout, done.stderr
