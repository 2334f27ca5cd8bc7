"""Installs this same code on a host as the `rdmaops` zipapp, for systemd and the console."""

from __future__ import annotations

import io
import pkgutil
import posixpath
import re
import sys
import zipfile
from typing import Any

from ._change.setting import Setting
from ._errors import FabricError
from ._io import System

COMMAND = "/usr/local/sbin/rdmaops"
_ENTRY = "_standalone"
_MAIN = f"import sys\nfrom rdmaops.{_ENTRY} import main\nsys.exit(main())\n"
_RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _carry_entry_point() -> object:
    """Never called: Ansible packs only what is imported somewhere, and the zipapp is cut from that payload."""
    from . import _standalone

    return _standalone


def _source(name: str) -> bytes | None:
    try:
        return pkgutil.get_data(__name__, f"{name}.py")
    except OSError:
        return None


def _sources() -> dict[str, bytes]:
    """The entry point and all that it imports, so that every module builds the same archive."""
    sources: dict[str, bytes] = {}
    queue, seen = [_ENTRY], {_ENTRY}
    while queue:
        name = queue.pop()
        source = _source(name)
        if not source:
            continue
        sources[name] = source
        for dots, module, members in _RELATIVE_IMPORT.findall(source.decode()):
            base = posixpath.normpath(posixpath.join(name, *[".."] * len(dots), *module.split(".")))
            # A member may itself be a module.
            names = {base, *(posixpath.normpath(f"{base}/{member}") for member in re.findall(r"\w+", members))}
            queue += names - seen
            seen |= names
    if _ENTRY not in sources:
        raise FabricError("the rdmaops command's source is missing from this module; reinstall the collection")
    return sources


def build_zipapp(interpreter: str) -> bytes:
    files = {"__main__.py": _MAIN.encode()}
    for name, source in _sources().items():
        files[f"rdmaops/{name}.py"] = source
        parts = ["rdmaops", *name.split("/")]
        files.update({"/".join([*parts[:depth], "__init__.py"]): b"" for depth in range(1, len(parts))})
    buffer = io.BytesIO()
    buffer.write(f"#!{interpreter} -I\n".encode())
    with zipfile.ZipFile(buffer, "a") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return buffer.getvalue()


def install_command(system: System) -> None:
    """Install or refresh the command. It runs on the Python that runs Ansible's modules, which is known to suit."""
    archive = build_zipapp(sys.executable)
    if not system.exists(COMMAND) or system.read_bytes(COMMAND) != archive:
        system.makedirs(posixpath.dirname(COMMAND))
        system.write_file(COMMAND, archive, 0o755)


class Command(Setting):
    """Whether the command is installed. The target is its path."""

    name = "rdmaops_command"
    volatile = False

    def __init__(self, system: System) -> None:
        self._system = system

    def read(self, target: str) -> bool:
        return self._system.exists(COMMAND)

    def write(self, target: str, value: Any) -> None:
        if value:
            install_command(self._system)
        else:
            self._system.remove(COMMAND)
