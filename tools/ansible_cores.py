"""Install the oldest and the newest supported ansible-core beside the pinned one: python -m tools.ansible_cores"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

HOME = Path(sys.prefix) / "ansible-cores"
REQUIREMENTS = {"oldest": "ansible-core>=2.16,<2.17", "newest": "ansible-core"}
# The releases of Python on which ansible-core 2.16 runs.
_PYTHONS_OF_OLDEST = range(10, 13)


def pythons() -> dict[int, Path]:
    """By minor version, those that are on the PATH or under pyenv, and that work."""
    directories = [*map(Path, os.get_exec_path()), *sorted(Path.home().glob(".pyenv/versions/*/bin"))]
    found = {sys.version_info.minor: Path(sys.executable)}
    for path in (path for directory in directories for path in sorted(directory.glob("python3.*"))):
        minor = re.fullmatch(r"python3\.(\d\d)", path.name)
        if minor and int(minor[1]) not in found:
            works = subprocess.run([path, "-c", "import ensurepip"], capture_output=True, check=False).returncode == 0
            found.update({int(minor[1]): path} if works else {})
    return found


def install(name: str) -> Path:
    """Gives its directory of programs. The newest is the newest that this machine's newest Python can run."""
    directory = HOME / name
    if not (directory / "bin/ansible-playbook").exists():
        found = pythons()
        usable = [minor for minor in found if name == "newest" or minor in _PYTHONS_OF_OLDEST]
        if not usable:
            raise SystemExit("ansible-core 2.16 needs Python 3.10, 3.11 or 3.12; install one")
        subprocess.run([found[max(usable)], "-m", "venv", "--clear", directory], check=True)
        subprocess.run([directory / "bin/pip", "install", "--quiet", REQUIREMENTS[name]], check=True)
    return directory / "bin"


if __name__ == "__main__":
    for release in REQUIREMENTS:
        install(release)
