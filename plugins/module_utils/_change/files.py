"""Files, links and directories as settings."""

from __future__ import annotations

import base64
import contextlib
from typing import Any

from .._errors import Unsupported
from .._io import System
from .setting import Setting

MAX_FILE_BYTES = 4 * 1024 * 1024


def file_value(content: str | bytes, mode: int | None = None) -> dict[str, str]:
    """The value of a `file`. Without a mode, an existing file keeps its own and a new one gets 0644."""
    try:
        value = {"content": content if isinstance(content, str) else content.decode()}
    except UnicodeDecodeError:
        value = {"base64": base64.b64encode(bytes(content)).decode()}  # type: ignore[arg-type]
    return value if mode is None else {**value, "mode": f"{mode:04o}"}


def file_bytes(value: dict[str, str]) -> bytes:
    return value["content"].encode() if "content" in value else base64.b64decode(value["base64"])


class _OnDisk(Setting):
    """The target is an absolute path."""

    volatile = False

    def __init__(self, system: System) -> None:
        self.system = system


class File(_OnDisk):
    """A `file_value`, or None for no file. Subclass it where a write needs a check or a reload."""

    name = "file"

    def read(self, target: str) -> dict[str, str] | None:
        try:
            with self.system.open_binary(target) as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        except FileNotFoundError:
            return None
        if len(content) > MAX_FILE_BYTES:
            raise Unsupported(f"{target} is over {MAX_FILE_BYTES >> 20} MiB, too large to journal; check the path")
        return file_value(content, self.system.file_mode(target))

    def resolve(self, target: str, wanted: Any, current: Any) -> Any:
        return wanted and {"mode": current["mode"] if current else "0644", **wanted}

    def write(self, target: str, value: Any) -> None:
        if value is not None:
            self.system.write_file(target, file_bytes(value), int(value["mode"], 8))
        elif self.system.exists(target):
            self.system.remove(target)


class Symlink(_OnDisk):
    """Where a link points, or None for no link."""

    name = "symlink"

    def read(self, target: str) -> str | None:
        return self.system.readlink(target) if self.system.exists(target) else None

    def write(self, target: str, value: Any) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.system.remove(target)
        if value is not None:
            self.system.symlink(value, target)


class Directory(_OnDisk):
    """Whether a directory exists. Only an empty one is removed."""

    name = "directory"

    def read(self, target: str) -> bool:
        return self.system.is_dir(target)

    def write(self, target: str, value: Any) -> None:
        if value:
            self.system.mkdir(target)
        else:
            self.system.rmdir(target)
