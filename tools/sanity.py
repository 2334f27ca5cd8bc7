"""Run ansible-test sanity on what the collection ships. Arguments, such as paths, are passed on."""

from __future__ import annotations

import ensurepip
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
# ansible-test's own environments are kept here, away from the user's home.
HOME = Path(sys.prefix) / "sanity-home"
PIP_BOOTSTRAP_VERSIONS = ("23_1_2", "24_2", "25_2")


def provide_pip_bootstrap() -> None:
    """ansible-test would download get-pip.py; the wheel that comes with Python does the same job."""
    bundled = [Path(ensurepip.__file__).parent / "_bundled", Path("/usr/share/python-wheels")]
    wheel = next(wheel for directory in bundled for wheel in directory.glob("pip-*.whl"))
    script = (
        "import subprocess, sys\n"
        "args = [arg for arg in sys.argv[1:] if arg not in ('--no-setuptools', '--no-wheel')]\n"
        f"sys.exit(subprocess.call([sys.executable, {str(wheel / 'pip')!r}, 'install', *args]))\n"
    )
    cache = HOME / ".ansible/test/cache"
    cache.mkdir(parents=True, exist_ok=True)
    for version in PIP_BOOTSTRAP_VERSIONS:
        (cache / f"get_pip_{version}.py").write_text(script)


def copy_shipped(destination: Path) -> None:
    patterns = yaml.safe_load((ROOT / "galaxy.yml").read_text())["build_ignore"]

    def left_out(directory: str, names: list[str]) -> list[str]:
        paths = {name: str((Path(directory) / name).relative_to(ROOT)) for name in names}
        ignored = [name for name in names if any(fnmatch.fnmatch(paths[name], pattern) for pattern in patterns)]
        return [*ignored, "__pycache__"]

    shutil.copytree(ROOT, destination, ignore=left_out)
    (destination / "tests").mkdir()
    shutil.copy(ROOT / "tests/config.yml", destination / "tests")


def main() -> int:
    provide_pip_bootstrap()
    # ansible-test rejects the checkout's symlink, and skips everything inside a git-ignored folder.
    with tempfile.TemporaryDirectory() as scratch:
        collection = Path(scratch, "ansible_collections/rdmaops/fabric")
        copy_shipped(collection)
        environment = {**os.environ, "HOME": str(HOME), "ANSIBLE_COLLECTIONS_PATH": scratch}
        environment.pop("PYTHONPATH", None)
        python = "{}.{}".format(*sys.version_info)
        command = ["ansible-test", "sanity", "--python", python, *sys.argv[1:]]
        return subprocess.call(command, cwd=collection, env=environment)


if __name__ == "__main__":
    sys.exit(main())
