"""What `ansible-doc` and the READMEs say of each plugin and role."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from lab.sim.fabric import Fabric
from tests.unit.released.nodes import FIXTURES

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
DOCUMENTATION = re.compile(r'^DOCUMENTATION = r?"""(.*?)"""', re.DOTALL | re.MULTILINE)


def test_exactly_the_internal_plugins_say_so_in_their_short_description():
    found = {path: DOCUMENTATION.search(path.read_text()) for path in PLUGINS.glob("*/*.py")}
    pages = {path: yaml.safe_load(match[1]) for path, match in found.items() if match}
    internal = {path for path, page in pages.items() if "Internal to" in str(page["description"])}
    listed = {path for path, page in pages.items() if page["short_description"].startswith("Internal")}
    assert internal and listed == internal


@pytest.fixture(scope="module")
def pages():
    """By module, its page with its fragments."""
    names = [f"rdmaops.fabric.{path.stem}" for path in PLUGINS.glob("modules/[!_]*.py")]
    command = ["ansible-doc", "--json", *names]
    done = subprocess.run(command, env=Fabric(".").env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return {name.rpartition(".")[2]: page["doc"] for name, page in json.loads(done.stdout).items()}


def test_what_the_first_release_lacked_says_when_it_was_added(pages):
    released = set((FIXTURES / "public-names.txt").read_text().splitlines())
    public = {name: page for name, page in pages.items() if not page["short_description"].startswith("Internal")}
    for name, page in public.items():
        assert (page["version_added"] == "1.0.0") == (f"module {name}" in released), name
        if page["version_added"] == "1.0.0":
            added = [option for option in page["options"] if f"module {name} option {option}" not in released]
            assert [option for option in added if "version_added" not in page["options"][option]] == [], name


def test_the_modules_of_an_action_group_share_the_options_that_it_names(pages):
    text = (PLUGINS.parent / "meta/runtime.yml").read_text()
    shared = {group: options.split(", ") for options, group in re.findall(r"  # (.*)\n  (\w+):", text)}
    for group, modules in yaml.safe_load(text)["action_groups"].items():
        assert [name for name in modules if not set(shared[group]) <= pages[name]["options"].keys()] == []


@pytest.mark.parametrize(
    "spec", sorted(PLUGINS.parent.glob("roles/*/meta/argument_specs.yml")), ids=lambda path: path.parts[-3]
)
def test_a_roles_example_fits_its_specification(spec):
    role = spec.parents[1]
    (play,) = yaml.safe_load((role / "README.md").read_text().split("```")[1].removeprefix("yaml"))
    (use,) = play["roles"]
    options = yaml.safe_load(spec.read_text())["argument_specs"]["main"]["options"]
    assert use["role"] == f"rdmaops.fabric.{role.name}" and use["vars"].keys() <= options.keys()
    Variables(use["vars"].get).check(*use["vars"])
