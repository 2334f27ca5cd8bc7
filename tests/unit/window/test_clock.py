from datetime import datetime, timezone

import pytest
import yaml

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_types import parse_moment
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.clock import Clock, read_clock
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window.gates import window_gate

ONE_AM = datetime(2026, 3, 1, 1, tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-01T01:00:00Z",
        "2026-03-01 01:00 UTC\r",
        "2026-03-01T02:00:00.250+0100",
        "2026-02-28T19:30-05:30",
        "2026-02-28T24:00-01",
        "2026-03-01 2:00 Europe/Berlin",
        yaml.safe_load("2026-03-01T02:00:00+01:00"),
    ],
)
def test_spellings_of_one_moment(value):
    assert parse_moment(value, "start") == ONE_AM


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("2026-03-01T01:00:00", "no time zone"),
        (yaml.safe_load("2026-03-01 01:00:00"), "no time zone"),
        (yaml.safe_load("2026-03-01"), "not a date and time"),
        ("01/03/2026 01:00 UTC", "not a date and time"),
        ("2026-02-30T01:00Z", "not a real date"),
        ("2026-03-01 01:00 CST", "not a real date"),
        ("2026-03-01 01:00 ../../etc/passwd", "not a real date"),
        ("2026-10-25 02:30 Europe/Berlin", "ambiguous"),
        ("2026-03-29 02:30 Europe/Berlin", "ambiguous"),
    ],
)
def test_refusals(value, words):
    with pytest.raises(InvalidInput, match=words):
        parse_moment(value, "start")


def test_a_window_ends_after_it_starts():
    variables = {"roce_window_start": "2026-03-01T23:00Z", "roce_window_end": "2026-03-01T02:00Z"}
    with pytest.raises(InvalidInput, match="not after"):
        read_clock(Variables(variables.get))


@pytest.mark.parametrize(
    ("now", "words"), [(999, "not open yet"), (1000, "inside"), (1700, "kept for rollback"), (2000, "is closed")]
)
def test_the_gate(now, words):
    gate = window_gate(Clock(1000, 2000, reserve=300, confirm_timeout=60), now)
    assert words in gate["detail"] and gate["passed"] == (words == "inside")


def test_the_deadline_leaves_the_reserve():
    clock = Clock(1000, 2000, reserve=300, confirm_timeout=600)
    assert (clock.deadline(1000), clock.deadline(1500)) == (1600, 1700)
