"""A discovery replaces the last one, and nothing else."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.discover.directory import replace, require_replaceable

FIRST = {"group_vars/all.yml": "a: 1\n", "host_vars/old.yml": "b: 2\n"}
SECOND = {"group_vars/all.yml": "a: 3\n"}


def contents(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*.yml")}


@pytest.fixture
def output(tmp_path):
    replace(tmp_path / "discover", FIRST)
    return tmp_path / "discover"


def test_no_file_of_an_earlier_discovery_stays_even_while_it_is_in_use(output):
    require_replaceable(output, [output])
    assert replace(output, SECOND) is None
    assert contents(output) == SECOND and list(output.parent.iterdir()) == [output]


def test_an_edited_discovery_is_moved_aside_or_refused_while_it_is_in_use(output):
    (output / "group_vars/all.yml").write_text("mine: 1\n")
    with pytest.raises(InvalidInput, match=r"files of yours \(group_vars/all.yml\)"):
        require_replaceable(output, [output / "groups.yml"])
    require_replaceable(output, [output.parent / "hosts.ini"])
    kept = replace(output, SECOND)
    assert contents(output) == SECOND and contents(kept) == {**FIRST, "group_vars/all.yml": "mine: 1\n"}


def test_a_link_to_an_inventory_is_refused(tmp_path):
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/hosts.ini").write_text("host1\n")
    (tmp_path / "discover").symlink_to("inventory")
    with pytest.raises(InvalidInput, match=r"hosts\.ini"):
        require_replaceable(tmp_path / "discover", [])
