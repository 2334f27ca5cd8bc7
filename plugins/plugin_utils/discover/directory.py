"""The directory that a discovery replaces whole, without losing a file that it did not write."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...module_utils._errors import InvalidInput
from ...module_utils._values import some
from ..evidence import read_json, write_json, write_text

# Ansible passes over a hidden file in an inventory directory.
_MANIFEST = ".discovered"


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _foreign_files(directory: Path) -> list[str]:
    """Those that no discovery wrote, or that were edited since."""
    written = read_json(directory / _MANIFEST) if (directory / _MANIFEST).exists() else {}
    files = {str(path.relative_to(directory)): path for path in directory.rglob("*") if not _is_folder(path)}
    return sorted(
        name
        for name, path in files.items()
        if name != _MANIFEST
        and not (path.is_file() and isinstance(written, dict) and written.get(name) == _digest(path))
    )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def require_replaceable(directory: Path, inventories: Iterable[Path]) -> None:
    if directory.exists() and not directory.is_dir():
        raise InvalidInput(f"{directory} is not a directory; move it away, or set roce_evidence_dir")
    foreign = _foreign_files(directory)
    in_use = any(source.resolve().is_relative_to(directory.resolve()) for source in inventories)
    if foreign and (in_use or not (directory / _MANIFEST).exists()):
        raise InvalidInput(
            f"{directory} holds files of yours ({some(foreign)}), and discover would replace it; "
            "move them to your inventory, or set roce_evidence_dir. Nothing was written"
        )


def replace(directory: Path, files: Mapping[str, str]) -> Path | None:
    """Gives where the earlier directory went, if somebody had changed it."""
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    edited = bool(_foreign_files(directory))
    with tempfile.TemporaryDirectory(prefix=f".{directory.name}-", dir=directory.parent) as scratch:
        new = Path(scratch, "new")
        for folder in ("group_vars", "host_vars"):
            (new / folder).mkdir(parents=True)
        for name, text in files.items():
            write_text(new / name, text)
        write_json(new / _MANIFEST, {name: _digest(new / name) for name in files})
        kept = None
        if edited:
            kept = directory.replace(tempfile.mkdtemp(prefix=f"{directory.name}-edited-", dir=directory.parent))
        elif directory.exists():
            directory.replace(Path(scratch, "old"))
        shutil.move(new, directory)
    return kept
