"""Compile the collection's modules here, for the guests' lab_zip_cache: emulation compiles slowly."""

from __future__ import annotations

import _imp
import io
import marshal
import sys
import tarfile
from contextlib import suppress

from .support import CHECKOUT

GUEST_PYTHON = (3, 11)
UNPACK = "mkdir -p /run/lab-zip-cache && tar -x -m -C /run/lab-zip-cache"


def archive() -> bytes | None:
    """The cache's entries as a tar file; None if the guests could not read this Python's bytecode."""
    if sys.version_info[:2] != GUEST_PYTHON:
        return None
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path in (CHECKOUT / "plugins").glob("module*/**/*.py"):
            source = path.read_bytes()
            with suppress(SyntaxError):
                code = marshal.dumps(compile(source, path.name, "exec", dont_inherit=True, optimize=0))
                entry = tarfile.TarInfo(_imp.source_hash(0, source).hex())
                entry.size = len(code)
                tar.addfile(entry, io.BytesIO(code))
    return packed.getvalue()
