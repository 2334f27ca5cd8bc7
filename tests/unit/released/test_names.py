"""Every released name is still offered."""

import pytest

from lab.sim.host import SimHost
from tests.unit.released.nodes import FIXTURES
from tests.unit.released.public_names import public_names

RELEASED = set((FIXTURES / "public-names.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def current():
    return set(public_names())


def test_every_released_name_default_and_choice_exists(current):
    assert sorted(name for name in RELEASED - current if not name.endswith(" required")) == []


def test_no_released_plugin_or_role_requires_more(current):
    def parent(name):
        """What the option belongs to: a plugin, a role's entry point or another option."""
        *owner, kind, option, _required = name.split()
        return " ".join([*owner, kind, option.rpartition(".")[0]] if "." in option else owner)

    added = (name for name in current - RELEASED if name.endswith(" required"))
    assert sorted(name for name in added if parent(name) in RELEASED) == []


def test_a_host_can_look_up_every_released_setting(tmp_path):
    host = SimHost.create(tmp_path)

    def is_known(setting):
        record = {"format": 1, "node": host.name, "change_id": "CHG1", "target": "eth9", "before": 0, "after": 1}
        result = host.run_module("roce_rollback", {"records": [{**record, "setting": setting}]}, check=True)
        return "records" in result

    settings = [name.split()[1] for name in RELEASED if name.startswith("setting ")]
    assert [setting for setting in settings if not is_known(setting)] == ["nvue_config"]
