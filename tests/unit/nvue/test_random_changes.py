"""Seeded changes over the whole model. The simulator, which shares no code with the modules, is the judge."""

import random

import pytest

from tests.support.modules import run_module
from tests.unit.nvue.rig import schema

MODES = {"lossless": 0, "lossy": 0, "lossless-single-ipool": 12, "lossy-multi-tc": 14, "dci-1": 18, "dci-custom": 18}
SITE = {"system": {"timezone": "Etc/UTC"}, "interface": {"swp1-2": {"description": "host", "link": {"mtu": 9000}}}}


def some(dice, options, most=3):
    return dict(dice.sample(sorted(options.items()), dice.randint(1, min(most, len(options)))))


def random_options(dice, minor):
    def sp():
        return dice.randrange(8)

    def flip():
        return dice.random() < 0.5

    def rows(**values):
        return [{"traffic_class": dice.choice([0, 3, 6, "1-2"]), **some(dice, values)}]

    profile = dice.choice(["default-global", "default-global", "edge"])
    ports = dice.choice(["swp1", "swp2-4", "swp1-3,swp8"])
    share = dice.randint(10, 50)
    choices = [
        (0, {"roce": {"mode": dice.choice([mode for mode, since in MODES.items() if since <= minor])}}),
        (0, {"roce": {"enabled": dice.random() < 0.7}}),
        (0, {"interfaces": [{"name": ports, "mtu": dice.choice([1500, 9000, 9216])}]}),
        (
            3,
            {
                "mappings": [
                    {"profile": profile, "trust": "both", "dscp": {dice.randrange(64): sp()}, "pcp": {sp(): sp()}}
                ]
            },
        ),
        (
            3,
            {
                "mappings": [
                    {"profile": profile, "trust": dice.choice(["l2", "l3", "port"]), "port_default_priority": sp()}
                ]
            },
        ),
        (3, {"mappings": [{"profile": "edge", "trust": "l3"}], "interfaces": [{"name": ports, "mapping": "edge"}]}),
        (3, {"egress_queue_mapping": {sp(): sp(), sp(): 0}}),
        (3, {"schedulers": [{"profile": profile, "traffic_classes": rows(bw_percent=dice.randint(0, 12))}]}),
        (3, {"schedulers": [{"profile": profile, "traffic_classes": rows(mode="strict")}]}),
        (
            3,
            {
                "congestion_control": [
                    {
                        "profile": profile,
                        "traffic_classes": rows(ecn=flip(), red=flip(), min_threshold=90000, probability=share),
                    }
                ]
            },
        ),
        (3, {"traffic_pools": [{"name": "default-lossy", "memory_percent": share}]}),
        (
            3,
            {
                "roce": {"mode": "lossless"},
                "traffic_pools": [
                    {"name": "default-lossy", "memory_percent": share},
                    {"name": "roce-lossless", "memory_percent": 100 - share},
                ],
            },
        ),
        (
            3,
            {
                "roce": {"mode": "lossless"},
                "pfc": [{"profile": profile, "priorities": [sp(), sp()], "cable_length": share}],
            },
        ),
        (3, {"pfc": [{"xoff_threshold": 75000, "xon_threshold": 70000, "port_buffer": 363000, "rx": flip()}]}),
        (4, {"link_pause": [{"profile": "edge", "rx": flip(), "tx": flip()}]}),
        (4, {"remarks": [{"profile": profile, "rewrite": "l3", "dscp": {sp(): dice.randrange(64)}}]}),
        (
            4,
            {
                "shapers": [
                    {"profile": "edge", "port_max_rate": 1000, "traffic_classes": rows(min_rate=0, max_rate=share)}
                ]
            },
        ),
        (6, {"pfc_watchdog": some(dice, {"polling_interval": 200, "robustness": 5})}),
        (6, {"roce": {"mode": "lossless"}, "interfaces": [{"name": ports, "pfc_watchdog": flip()}]}),
        (
            17,
            {
                "congestion_control": [
                    {
                        "traffic_classes": [
                            {
                                "traffic_class": 3,
                                "mode": "relative",
                                "min_threshold_percent": 10,
                                "max_threshold_percent": 90,
                            }
                        ]
                    }
                ]
            },
        ),
        (17, {"roce": {"mode": "lossless"}, "pfc": [{"small_packet_probability": share}]}),
    ]
    options = {"state": dice.choice(["merged"] * 4 + ["replaced", "deleted"])}
    for part in dice.sample([part for since, part in choices if since <= minor], dice.randint(1, 2)):
        options.update(part)
    return options


def random_change(rig, dice, change_id):
    """Applies options that change something. What is refused must be refused by our own rules, before any write."""
    while True:
        options = {**random_options(dice, rig.minor), "change_id": change_id, "allow_disruption": True}
        created = rig.switch.revisions_created()
        preview = run_module(rig.system, "nvue_qos", {**rig.connection, **options}, check=True)
        assert rig.switch.revisions_created() == created
        assert not preview["failed"] or preview["msg"].endswith("Nothing was changed"), preview["msg"]
        if preview["changed"]:
            result = rig.qos(**options, confirm_timeout=dice.choice([None, 600]))
            assert (result["plan"], result["warnings"]) == (preview["plan"], []), options
            assert not rig.qos(**options)["changed"], options
            assert rig.switch.revisions_created() == created + 1
            return result


@pytest.mark.parametrize("transport", ["cli", "rest"])
def test_200_random_changes_repeat_without_a_revision_and_roll_back_exactly(build, transport):
    for seed in range(40):
        dice = random.Random(seed)
        quirks = {"compress_rest": seed % 2 == 0, "wrap_replies": seed % 3 == 0, "step_seconds": 0.001}
        rig = build(transport, f"5.{18 - seed % 19}.0", config=SITE, **quirks)
        history = []
        for number in range(5):
            before = rig.switch.applied()
            result = random_change(rig, dice, f"CHG{number}")
            history.append((before, result))
            if number < 4:
                rig.confirm(result["change_id"])
        for before, result in reversed(history):
            how = {"change_id": None, "records": result["rollback"]} if seed % 2 else {"change_id": result["change_id"]}
            rig.rollback(**how)
            assert rig.switch.applied() == rig.live() == rig.switch.config("startup") == before, seed


def test_nvidias_schemas_are_in_force_for_every_release(reference):
    """The rig validates after each change, which proves something only if a wrong dialect fails."""
    for minor in range(19):
        assert schema(minor).is_valid({"qos": {"roce": {"enable": "on"}}}) == (minor < 15)
