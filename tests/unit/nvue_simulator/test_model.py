"""The model, defaults and rules, against NVIDIA's and on their own."""

import re

import jsonschema
import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue import ranges
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.defaults import filled, qos_tables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.errors import Refusal
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.model import MEMBER, model
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.patching import (
    compressed,
    expanded,
    patched,
)
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.rules import violations
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.tree import nest, overlay

GLOBAL = "default-global"
SHARED_WITH_SCHEMAS = r"/qos/|/interface/\*/(qos|lldp|type|link/mtu)|/system/(api|config)/"


def config(*settings):
    """From lines such as "qos roce mode lossy", where {} stands for an empty object."""
    result = {}
    for setting in settings:
        *path, value = setting.split()
        result = overlay(result, nest(path, {} if value == "{}" else int(value) if value.isdigit() else value))
    return patched({}, result, 18)


def model_leaves(node, path=""):
    if node.value is MEMBER:
        yield path, "member"
    elif node.value:
        yield path, set(node.value.choices) or (node.value.kind, node.value.low, node.value.high, node.value.pattern)
    for key, child in node.children.items():
        yield from model_leaves(child, f"{path}/{'*' if node.placeholder else key}")


def schema_leaves(schema, path=""):
    schema = schema.get("anyOf", [schema])[0]
    if schema.get("type") == "object":
        for key, child in schema.get("properties", {}).items():
            yield from schema_leaves(child, f"{path}/{key}")
        if isinstance(schema.get("additionalProperties"), dict):
            yield from schema_leaves(schema["additionalProperties"], f"{path}/*")
    elif "type" in schema:
        low, high = (schema.get(f"{end}imum", schema.get(f"{end}Length")) for end in ("min", "max"))
        yield path, (schema["type"], low, high, schema.get("pattern", ""))
    else:
        yield path, set(schema.get("enum", ())) or "member"


@pytest.mark.parametrize("minor", range(19))
def test_every_key_and_bound_equals_the_releases_schema(sample, minor):
    theirs = dict(schema_leaves(sample(f"schema/config-5.{minor}.schema.json")))
    theirs.pop("/interface/*/lldp/*", None)  # 5.0 declares the object and no settings.
    ours = {path: value for path, value in model_leaves(model(minor)) if re.match(SHARED_WITH_SCHEMAS, path)}
    assert ours == {path: value for path, value in theirs.items() if not path.startswith("/header")}


@pytest.mark.parametrize("minor", range(19))
def test_filled_configurations_fit_the_releases_schema(sample, minor):
    validator = jsonschema.Draft7Validator(sample(f"schema/config-5.{minor}.schema.json"))
    for roce in (None, *({"mode": mode} for mode in model(minor).find("qos", "roce", "mode").value.choices)):
        explicit = patched({}, {"qos": {"roce": roce}, "interface": {"swp1": {}}}, minor)
        validator.validate(filled(explicit, minor))
        assert violations(explicit, minor, ["swp1"]) == []


@pytest.mark.parametrize("mode", ["no-roce", "lossy", "lossless"])
def test_defaults_equal_nvidias(sample, mode):
    explicit = {} if mode == "no-roce" else {"qos": {"roce": {"enable": "on", "mode": mode}}}
    tables = qos_tables(explicit, 3)
    tables.pop("roce", None)
    assert tables == sample("openapi-5.3/qos-defaults.json")["by-mode"][mode]


@pytest.mark.parametrize(
    ("minor", "patch", "complaint"),
    [
        (14, {"roce": {"state": "enabled"}}, "'state' was unexpected"),
        (15, {"roce": {"enable": "on"}}, "'enable' was unexpected"),
        (14, {"roce": {"enable": True}}, "True is not one of"),
        (11, {"roce": {"mode": "lossless-single-ipool"}}, "is not one of"),
        (2, {"mapping": {}}, "'mapping' was unexpected"),
        (18, {"pfc": {"p": {"tx": "enabled"}}}, "is not one of"),
        (18, {"pfc": {"p": {"cable-length": "5"}}}, "not of type 'integer'"),
        (18, {"pfc": {"p": {"cable-length": 0}}}, "less than the minimum"),
        (18, {"pfc": {"p": {"switch-priority": [3]}}}, "not of type 'object'"),
        (18, {"pfc": {"p": {"switch-priority": {"3,5": {}}}}}, "'3,5' is not a valid"),
        (18, {"mapping": {"p": {"dscp": {"64": {}}}}}, "'64' is not a valid"),
        (18, {"mapping": {"p": {"port-default-sp": 8}}}, "greater than the maximum"),
        (18, {"egress-queue-mapping": {"mine": {}}}, "'mine' is not a valid"),
        (18, {"traffic-pool": {"mine": {}}}, "'mine' is not a valid"),
    ],
)
def test_refused_patches(minor, patch, complaint):
    with pytest.raises(Refusal, match=complaint):
        patched({}, {"qos": patch}, minor)


def test_an_override_erases_its_neighbours_in_some_tables_only():
    tables = qos_tables(
        config(
            "qos roce mode lossless",
            f"qos congestion-control {GLOBAL} traffic-class 3 min-threshold 1000",
            f"qos egress-scheduler {GLOBAL} traffic-class 6 mode strict",
            f"qos pfc {GLOBAL} switch-priority 2 {{}}",
            f"qos mapping {GLOBAL} dscp 26 switch-priority 2",
            "qos mapping mine port-default-sp 1",
        ),
        18,
    )
    ecn = tables["congestion-control"][GLOBAL]["traffic-class"]
    assert (list(ecn), ecn["3"]["red"], ecn["3"]["max-threshold"]) == (["3"], "enable", 1500000)
    assert tables["egress-scheduler"][GLOBAL]["traffic-class"] == {"6": {"mode": "strict"}}
    assert tables["pfc"][GLOBAL]["switch-priority"] == {"2": {}}
    assert [tables["mapping"][GLOBAL]["dscp"][dscp]["switch-priority"] for dscp in ("26", "27")] == [2, 3]
    assert (tables["mapping"]["mine"]["trust"], "dscp" in tables["mapping"]["mine"]) == ("l2", False)


def test_multi_tc_mode_has_its_own_dscp_table():
    dscp = qos_tables(config("qos roce mode lossy-multi-tc"), 18)["mapping"][GLOBAL]["dscp"]
    assert [dscp[str(n)]["switch-priority"] for n in (2, 6, 7, 26, 48, 51)] == [1, 3, 0, 4, 5, 0]


def test_removal_leaves_the_inferred_type_and_an_empty_profile():
    before = config("interface swp1 link mtu 9000", "qos mapping mine trust l3")
    removal = {"interface": {"swp1": {"link": {"mtu": None}}, "swp2": {"link": None}}}
    after = patched(before, {**removal, "qos": {"mapping": {"mine": {"trust": None}}}}, 18)
    assert after == {"interface": {"swp1": {"type": "swp"}}, "qos": {"mapping": {"mine": {}}}}
    assert patched(after, {"interface": {"swp1": None}, "qos": {"mapping": {"mine": None}}}, 18) == {}


LOSSLESS, LOSSY = "qos roce mode lossless", "qos roce mode lossy"
PFC = "qos pfc p switch-priority 3 {}"
BOND = "interface bond1 bond member swp1 {}"
ETS = "qos egress-scheduler p traffic-class"
WATCHDOG = "qos pfc-watchdog state enable"


def pools(*names):
    return [f"qos traffic-pool {name} memory-percent 10" for name in ("default-lossy", *names)]


BROKEN = [
    ("dscp mapping should", LOSSLESS, f"qos mapping {GLOBAL} dscp 26 switch-priority 3"),
    ("pcp mapping should", "qos mapping p trust l3", "qos mapping p pcp 1 switch-priority 3"),
    ("mode is required", f"{ETS} 1 bw-percent 5"),
    ("bw-percent should", f"{ETS} 1 mode dwrr"),
    ("bw-percent should", f"{ETS} 1 mode strict", f"{ETS} 1 bw-percent 0"),
    ("bw-percent is 102", *(f"{ETS} {tc} {row}" for tc in "01" for row in ("mode dwrr", "bw-percent 51"))),
    ("atleast one traffic-class", "qos congestion-control p {}"),
    ("PFC switch-priority is required", LOSSLESS, "qos pfc p tx enable"),
    ("At least one switch-priority", LOSSLESS, "qos pfc p switch-priority {}"),
    ("configured together", LOSSLESS, PFC, "qos pfc p xon-threshold 5"),
    ("pfc profile requires", LOSSY, PFC),
    ("must have memory-percent", "qos traffic-pool default-lossless {}"),
    ("mc-lossy pool requires", *pools("mc-lossy")),
    ("memory-percent is 110", LOSSLESS, "qos traffic-pool roce-lossless memory-percent 60"),
    *(
        (f"{name} pool does not require", *pools(name), f"qos traffic-pool {name} switch-priority 3 {{}}")
        for name in ("roce-lossless", "default-lossless")
    ),
    ("roce-lossy pool profile cannot", *pools("roce-lossy", "default-lossless")),
    ("roce-lossy pool profile cannot", *pools("roce-lossy", "roce-lossless")),
    ("roce-lossless pool profile cannot", *pools("roce-lossless", "default-lossless")),
    *(("with roce mode lossy", LOSSY, *pools(name)) for name in ("default-lossless", "roce-lossless", "mc-lossy")),
    *(("with roce mode lossless", LOSSLESS, *pools(name)) for name in ("default-lossless", "roce-lossy", "mc-lossy")),
    ("a member of bond1", LOSSLESS, PFC, BOND, "interface swp1 qos pfc profile p"),
    ("physical ports only", LOSSLESS, BOND, f"interface bond1 {WATCHDOG}"),
    ("requires PFC or link pause", LOSSY, f"interface swp1 {WATCHDOG}"),
    ("profile p does not exist", "interface swp1 qos mapping profile p"),
    ("neither a switch port", LOSSLESS, f"interface swp9 {WATCHDOG}"),
    ("cannot both be enabled", LOSSLESS, "qos link-pause p rx enable", "interface swp1 qos link-pause profile p"),
    ("Spectrum-4", "qos roce mode dci-1"),
    ("Spectrum-4", "qos congestion-control p traffic-class 3 mode relative"),
]


def reasons(*settings):
    return [reason for _, reason in violations(config(*settings), 18, ["swp1"], spectrum=3)]


@pytest.mark.parametrize("case", BROKEN, ids=lambda case: case[0])
def test_broken_rule(case):
    assert case[0] in "\n".join(reasons(*case[1:]))


def test_every_rule_of_nvidias_is_raised_in_its_words(sample):
    raised = {reason for case in BROKEN for reason in reasons(*case[1:])}
    assert {rule["error"] for rule in sample("openapi-5.3/qos-constraints.json")["rules"]} <= raised


def test_qos_on_a_bond_with_the_watchdog_on_its_member_is_valid():
    bound = ("interface bond1 qos pfc profile p", f"interface swp1 {WATCHDOG}")
    assert reasons(*pools("default-lossless"), PFC, BOND, *bound) == []


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("0-2,5", "0 1 2 5"),
        ("swp1-2,10", "swp1 swp2 swp10"),
        ("lo,bond1,swp1s0-1,swp1s3", "lo bond1 swp1s0 swp1s1 swp1s3"),
    ],
)
def test_ranges_both_ways(key, names):
    assert ranges.expand(key) == names.split()
    assert ranges.compress(names.split()) == key


def test_compression_puts_one_port_under_several_keys_and_spares_profile_names():
    written = {"interface": {"swp1-2,swp4": {"link": {"mtu": 9000}}, "swp1": {"description": "a"}}}
    written["qos"] = {"pfc": {"rack1-2": {"switch-priority": {"3,5": {}}}}}
    single = patched({}, expanded(model(18), written), 18)
    short = compressed(model(18), single)
    assert (set(short["interface"]), short["qos"]) == ({"swp1", "swp1-2,4"}, written["qos"])
    assert expanded(model(18), short) == single
