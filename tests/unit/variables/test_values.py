"""From what users write to the normal forms, and back from a record."""

import json
import os
import signal
from collections import Counter

import pytest
import yaml

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils import inventory
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.agreement import agreed_variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.alarm import TimedOut, time_limit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.definitions import definition_digest
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import TABLE, Variables

SECRETS = [name for name, variable in TABLE.items() if variable.secret]


def given(**values):
    return Variables(values.get)


@pytest.mark.parametrize(
    ("name", "written", "normal"),
    [
        ("roce_oob_confirmed", "Yes\r\n", True),
        ("roce_task_timeout", "15m", 900),
        ("roce_task_timeout", 600.0, 600),
        ("roce_task_timeout", 0, 0),
        ("roce_window_end", yaml.safe_load("1970-01-01T02:00:00+01:00"), 3600.0),
        ("roce_change_id", 42, "42"),
        ("roce_evidence_dir", "a/../b", os.path.abspath("b")),
        ("roce_snapshots_dir", "/a,b", ["/a,b"]),
        ("roce_journal_dir", "~/journals", "~/journals"),
        ("roce_exclude", "dc1:gpu02, host2\nhost3", ["dc1:gpu02", "host2", "host3"]),
        ("roce_exclude", ["rack 1,gpu", 7], ["rack 1,gpu", "7"]),
        ("roce_batches", "[1, '25 %']", ["1", "25%"]),
        ("roce_batches", 4, ["4"]),
        ("roce_failure_budget", "0%", "0%"),
        ("roce_drain_command", "drain --why 'a b'", ["drain", "--why", "a b"]),
        ("roce_plan_digest", " SHA256:AB12\n", "ab12"),
        ("roce_hooks", {"always": "tell.yml", "on_confirm": " ", "on_rollback": None}, {"always": "tell.yml"}),
        ("roce_switch_password", " pass word ", " pass word "),
        ("roce_switch_transport", "REST", "rest"),
        ("roce_verify_paths", "CM, gid, cm", ["cm", "gid"]),
        ("opensm_options", {"lmc": None}, {"lmc": None}),
    ],
)
def test_a_spelling_has_one_normal_form_that_survives_a_record(name, written, normal):
    variables = given(**{name: written})
    assert variables[name] == normal and variables.given(name)
    assert Variables.recorded(json.loads(json.dumps(variables.record(TABLE))), variables)[name] == normal


@pytest.mark.parametrize(
    ("name", "written", "words"),
    [
        ("roce_allow_disruption", "maybe", "neither true nor false"),
        ("roce_task_timeout", "soon", "not a duration"),
        ("roce_confirm_timeout", "21h", "out of range"),
        ("roce_batches", "0", "out of range"),
        ("roce_batches", [], "is empty"),
        ("roce_failure_budget", "101%", "out of range"),
        ("roce_hooks", {"before_bach": "a.yml"}, "did you mean before_batch"),
        ("roce_hooks", {"always": ["a.yml", "b.yml"]}, "one task file"),
        ("roce_drain_command", "drain 'a", "not a command"),
        ("roce_drain_command", {"argv": "drain"}, "not a command"),
        ("roce_profile", {"dscp": 106}, "106 is a ToS"),
        ("roce_links", "eth1", "not a mapping"),
        ("roce_switch_os", "ios", "give one of nvue"),
        ("roce_evidence_dir", ["a"], "not text"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, written, words):
    with pytest.raises(InvalidInput, match=f"^{name}.*{words}"):
        given(**{name: written})[name]


@pytest.mark.parametrize("blank", [None, "", " \r\n"])
def test_a_blank_gives_every_default(blank):
    variables = Variables(lambda name: blank)
    values = json.loads(json.dumps({name: variables[name] for name in TABLE}))
    assert variables.record(TABLE) == {} and not any(map(variables.given, TABLE))
    assert (values["roce_batches"], values["roce_failure_budget"]) == (["1", "25%"], "0")
    assert (values["roce_confirm_timeout"], values["roce_hook_timeout"], values["roce_hooks"]) == (3600, 900, {})


def test_a_hook_has_the_tasks_time_unless_it_has_its_own():
    assert given(roce_task_timeout=25)["roce_hook_timeout"] == 25
    assert given(roce_task_timeout=25, roce_hook_timeout=0)["roce_hook_timeout"] == 0


def test_overrides_may_mend_a_profile():
    variables = given(roce_profile={"dscp": 48}, roce_profile_overrides={"cnp_dscp": 46})
    assert inventory.profile_of(variables).cnp_dscp == 46


def test_each_name_is_evaluated_once():
    calls = Counter()
    variables = Variables(lambda name: calls.update([name]) or {"roce_profile": {"dscp": 24}}.get(name))
    for name in [*TABLE, *TABLE]:
        variables.check(name)
        variables.record([name])
    assert set(calls.values()) == {1}


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_neither_quoted_nor_recorded(name):
    with pytest.raises(InvalidInput, match=name) as raised:
        given(**{name: ["hunter2"]})[name]
    assert "hunter2" not in str(raised.value) and raised.value.__context__ is None
    assert given(**{name: "hunter2"}).record(TABLE) == {}


STAMP = "CHG-{{ '%H%M%S' | strftime }}"


@pytest.mark.parametrize(
    ("template", "differs"),
    [
        (STAMP, False),
        ("{{ hostvars['localhost'].ticket }}", False),
        ("rack-{{ 1 }}", False),
        ("{{ loop_a }}", False),
        ("{{ inventory_hostname }}", True),
        ("{{ helper | some.collection.filter }}", True),
        ([{"key": "{% if rack %}a{% endif %}"}], True),
        ("{{ lookup('vars', 'ra' ~ 'ck') }}", True),
        ("{% do rack %}", True),
    ],
)
def test_a_definition_differs_only_through_what_it_mentions(template, differs):
    common = {"x": template, "helper": "{{ rack }}", "loop_a": "{{ loop_b }}", "loop_b": "{{ loop_a }}"}
    nodes = [{**common, "inventory_hostname": name, "rack": name, "hostvars": name} for name in "ab"]
    assert (definition_digest(nodes[0], "x") != definition_digest(nodes[1], "x")) == differs


def agreed(name, **by_node):
    """A callable stands for a template."""
    variables = {
        node: Variables(lambda _name, value=value: value() if callable(value) else value)
        for node, value in by_node.items()
    }
    return agreed_variables(list(by_node), {"leaf1"}, variables.get, lambda _name, node: repr(by_node[node]))[name]


def test_nodes_agree_on_normal_forms_and_a_switch_may_abstain():
    assert agreed("roce_confirm_timeout", leaf1=None, host1="2h", host2=7200) == 7200
    assert agreed("roce_confirm_timeout", host1=None, host2="60m") == agreed("roce_confirm_timeout", leaf1=None) == 3600


def test_one_definition_is_evaluated_once():
    stamp = iter(["first", "second"]).__next__
    assert agreed("roce_change_id", host1=stamp, host2=stamp) == "first"


@pytest.mark.parametrize(
    ("by_node", "words"),
    [
        ({"host1": None, "host2": "traffic"}, "roce_proof is unset on host1 but 'traffic' on host2"),
        ({"host1": "wire", "host2": "WIRE", "leaf1": "traffic"}, "'wire' on host1, host2 but 'traffic' on leaf1"),
        ({"host1": "wire", "leaf1": "vibes"}, "leaf1: roce_proof: 'vibes' is not known"),
    ],
)
def test_nodes_that_differ_are_named(by_node, words):
    with pytest.raises(InvalidInput, match=words):
        agreed("roce_proof", **by_node)


@pytest.fixture
def outer_alarm():
    def ring(number, frame):
        raise TimeoutError

    handler, timer = signal.signal(signal.SIGALRM, ring), signal.setitimer(signal.ITIMER_REAL, 0)
    yield ring
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, *timer)


def test_a_time_limit_gives_a_later_alarm_back(outer_alarm):
    signal.alarm(5000)
    with pytest.raises(TimedOut), time_limit(0.2):
        signal.pause()
    assert signal.getsignal(signal.SIGALRM) is outer_alarm and signal.alarm(0) > 0


def test_a_time_limit_lets_an_earlier_alarm_ring(outer_alarm):
    with pytest.raises(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with time_limit(5000):
            signal.pause()
