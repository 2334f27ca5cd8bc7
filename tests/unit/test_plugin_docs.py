"""What `ansible-doc -l` says of each plugin."""

import re
from pathlib import Path

import yaml

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
DOCUMENTATION = re.compile(r'^DOCUMENTATION = r?"""(.*?)"""', re.DOTALL | re.MULTILINE)


def test_exactly_the_internal_plugins_say_so_in_their_short_description():
    found = {path: DOCUMENTATION.search(path.read_text()) for path in PLUGINS.glob("*/*.py")}
    pages = {path: yaml.safe_load(match[1]) for path, match in found.items() if match}
    internal = {path for path, page in pages.items() if "Internal to" in str(page["description"])}
    listed = {path for path, page in pages.items() if page["short_description"].startswith("Internal")}
    assert internal and listed == internal
