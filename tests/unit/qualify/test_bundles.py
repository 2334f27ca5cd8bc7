"""A bundle gives nothing away, still replays, and catches code that asks or concludes something else."""

import http.client
import ipaddress
import json
import re
import ssl
from pathlib import Path
from unittest import mock

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic import dcb
from ansible_collections.rdmaops.fabric.plugins.module_utils._qualify import host_facts
from ansible_collections.rdmaops.fabric.plugins.module_utils._qualify.withholding import HostWithholder
from ansible_collections.rdmaops.fabric.plugins.module_utils._switch.nvue.withholding import NvueWithholder
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.qualify.pseudonyms import Pseudonyms
from lab.nvue.switch import PASSWORD
from lab.sim.fabric import Fabric
from tests.support.bundles import replay
from tests.support.qualify import Qualifier
from tests.unit.nvue.rig import DirectConnection

SENT_IN = sorted((Path(__file__).resolve().parents[2] / "bundles").glob("*.json"))
SITE_CONFIG = {"interface": {"swp1": {"type": "swp", "description": "payroll rack"}}}
REST = {"roce_switch_transport": "rest", "roce_switch_host": "tor7.corp.example.net"}


@pytest.mark.parametrize("path", SENT_IN, ids=lambda path: path.stem)
def test_the_code_still_does_what_it_did_on_this_hardware(path):
    assert replay(path)


@pytest.mark.parametrize("transport", ["cli", "rest"])
def test_a_bundle_has_no_secret_address_or_name_and_replays(directory, monkeypatch, transport):
    fabric = Fabric.create(directory, driver="unknown", switch_config=SITE_CONFIG)
    host, site = fabric.host("host1"), Qualifier(fabric)
    host.put("/etc/rc.local", "mount -o pass=swordfish //files/share /mnt\n/opt/doRoCE.sh\n")
    host.put("/etc/nccl.conf", "NCCL_COMM_ID=headnode:1\n")
    with host.edit() as model:
        model["environment"]["SSH_CONNECTION"] = "203.0.113.77 50000 203.0.113.9 22"
    assert host.run_module("cma_roce_tos", {"devices": ["all"], "tos": 32, "change_id": "TICKET77"})["changed"]
    assert not host.run_module("roce_change", {"change_id": "TICKET77", "state": "confirmed"})["failed"]
    with monkeypatch.context() as patch:
        if transport == "rest":
            patch.setattr(http.client, "HTTPSConnection", lambda *given, **more: DirectConnection(fabric.switch()))
            patch.setattr(ssl, "create_default_context", mock.Mock())
            login = {"roce_switch_username": "cumulus", "roce_switch_password": PASSWORD}
            site.own["leaf1"] = {**REST, **login, "roce_journal_dir": "/home/margit/journals"}
        played = site.qualify(roce_profile={"subnets": ["192.0.2.0/24"]})
    assert played.ok, played.text

    text = site.bundle.read_text()
    facts = json.dumps([host.run_module("roce_facts"), fabric.host("leaf1").run_module("nvue_qos_facts")])
    hardware = set(re.findall(r'"((?:[0-9a-f]{2,4}:){3,7}[0-9a-f]{2,4})"', facts)) - {"00:00:00:00:00:00"}
    words = "host1 host2 leaf1 margit payroll swordfish headnode TICKET77 cumulus tor7 corp"
    private = [*words.split(), PASSWORD, "192.0.2.", "203.0.113.", "c000:02", *hardware]
    assert len(hardware) > 3 and [word for word in private if word in text] == []
    assert '"dcb", "pfc", "set"' in text and "default_roce_tos" in text and "traffic-pool" in text
    assert replay(site.bundle) == 12


def test_a_replay_fails_when_the_code_asks_or_concludes_something_else(directory, monkeypatch):
    site = Qualifier(Fabric.create(directory, driver="unknown"))
    assert site.qualify("host1").ok
    bundle = json.loads(site.bundle.read_text())
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match=r"the code asks run .*\"no\""):
        patch.setattr(dcb, "on_off", lambda value: "yes" if value else "no")
        replay(bundle)
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match=r"concludes verdicts .*GID table.*failed"):
        patch.setattr(host_facts, "read_gids", lambda system, port: [])
        replay(bundle)
    bundle["runs"][0]["order"].append(
        next(i for i, its in enumerate(bundle["runs"][0]["calls"]) if its["call"] == "run")
    )
    with pytest.raises(AssertionError, match="never asks"):
        replay(bundle)


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("via 10.20.30.40.", "10.20.30"),
        ("inet6 2001:db8:7::15/64", "db8"),
        ("fe80::e42:a1ff:fe12:3456%eth1", "fe12:3456"),
        ("::ffff:10.20.30.40", "10.20.30"),
        ("0000:0000:0000:0000:0000:ffff:0a14:1e28", "0a14:1e28"),
        ("link/ether 0C:42:A1:12:34:56", "12:34:56"),
        ("0c42.a112.3456", "a112"),
        ("node_guid 0c42:a103:0012:3456", "0012:3456"),
        ("guid=0x0c42a10300123456", "a1030012"),
        ("enx0c42a1123456", "a1123456"),
        ("0: 281E140A:0016 0100007F:C350 01", "281E140A"),
        ('{"serial-number": "MT2213X01234"}', "MT2213"),
        ("Serial Number: MT2213X01234", "MT2213"),
        ("+ neighbor peer password tiger99", "tiger99"),
        ("GPU07.dc2.acme.com is at gpu07-bmc, in dc2.acme.com", "gpu07|acme"),
        ("/revision/changeset%2Fmargit%2F2021", "margit"),
    ],
)
def test_each_kind_of_identifier_is_replaced(text, private):
    hide = Pseudonyms(["gpu07.dc2.acme.com", "margit"])
    assert re.search(private, text, re.IGNORECASE) and not re.search(private, hide.text(text), re.IGNORECASE)


def test_what_identifies_nobody_stays():
    text = (
        "0000:03:00.0 prio-pfc 0:off 3:on 26:3 10:32:07 firmware version 227.0.134.0 admin-status /etc/rc.local "
        "127.0.0.1 :: fe80:0000:0000:0000:0000:0000:0000:0000 0000:0000:0000:0000:0000:0000:0000:0000 0x00000002"
    )
    assert Pseudonyms(["admin", "box.local", "7"]).text(text) == text


def test_addresses_still_fit_their_subnets_and_gids_and_differ_between_bundles():
    hide = Pseudonyms([])
    address, network = ipaddress.ip_address(hide.text("10.1.2.3")), hide.text("10.1.2.0/24")
    assert address in ipaddress.ip_network(network, strict=False)
    assert ipaddress.ip_address(hide.text("10.1.3.3")) not in ipaddress.ip_network(network, strict=False)
    assert ipaddress.ip_address(hide.text("0000:0000:0000:0000:0000:ffff:0a01:0203")).ipv4_mapped == address
    assert hide.text("2001:db8::1") != Pseudonyms([]).text("2001:db8::1")


def test_of_processes_only_the_ssh_connection_is_recorded():
    def kept(path, text):
        return HostWithholder().reply("read_text", [path], text)

    assert kept("/proc/7/environ", "TOKEN=x\0SSH_CONNECTION=a 1 b 22\0USER=y\0") == "\0SSH_CONNECTION=a 1 b 22"
    assert kept("/proc/7/stat", "7 (sshd: margit) S 1 7 7").rpartition(")")[2].split() == ["S", "1"]
    rows = "sl local\n 0: 0100007F:1F90 0200007F:C350 01 0 1000\n 1: 0100007F:0016 0300007F:C351 01 0 1000\n"
    assert kept("/proc/net/tcp", rows).split() == ["sl", "local", "1:", "0100007F:0016", "0300007F:C351", "01"]


def test_of_a_switch_only_the_listed_keys_are_recorded_and_configurations_still_compare():
    withholder = NvueWithholder()

    def kept(community):
        config = {
            "qos": {"roce": {"mode": "lossy"}},
            "system": {"hostname": "tor7", "aaa": {"user": {"margit": {"hashed-password": "Zm9v"}}}},
            "service": {"snmp-server": {"readonly-community": {community: {}}}},
        }
        reply = {"rc": 0, "stdout": json.dumps([{"set": config}]), "stderr": ""}
        return withholder.reply("run", ["nv", "config", "show", "-o", "json"], reply)["stdout"]

    assert kept("opensesame") == kept("opensesame") != kept("another") and withholder.names == {"tor7"}
    assert "lossy" in kept("opensesame") and not re.search("margit|Zm9v|sesame", kept("opensesame"))
    assert withholder.reply("request", ["GET", "/?rev=applied", None], [200, '{"secret": "cut sh'])[1] == "withheld"
    assert "MT22" not in withholder.reply("request", ["GET", "/platform", None], [200, '{"serial": "MT22"}'])[1]
