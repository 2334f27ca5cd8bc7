"""The awx.awx collection, for testing the AWX example. Galaxy is not needed: the `ansible` wheel carries it."""

from __future__ import annotations

import fcntl
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# It has awx.awx 24.6.1. Later major releases have none.
_WHEEL = "ansible==12.3.0"
_SHA256 = "cd156f82fa87f7a899212b0efa9f7ca3a24d609212de9f78428a572eb01e5414"
_FOLDER = "ansible_collections/awx/awx/"
_BUILD = Path(__file__).resolve().parents[1] / "build"


def collections_path() -> Path:
    """Fetched on first use. Installing the wheel would add 250 MB of collections that every playbook run could see."""
    path = _BUILD / f"awx-collection-{_SHA256[:8]}"
    _BUILD.mkdir(exist_ok=True)
    with open(_BUILD / ".awx-collection.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _fetch(path)
    return path


def _fetch(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=_BUILD) as scratch:
        requirements, unpacked = Path(scratch, "requirements.txt"), Path(scratch, "unpacked")
        requirements.write_text(f"{_WHEEL} --hash=sha256:{_SHA256}\n")
        download = ["download", "--quiet", "--no-deps", "--dest", scratch, "--requirement", str(requirements)]
        subprocess.run([sys.executable, "-m", "pip", *download], stdin=subprocess.DEVNULL, check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(unpacked, [name for name in wheel.namelist() if name.startswith(_FOLDER)])
        unpacked.rename(path)
