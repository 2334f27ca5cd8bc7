"""Keeps opensm.conf's keys out of plans, diffs, journals and evidence, and still lets a rollback restore them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import posixpath
import re

from .._errors import FabricError
from .._io import System
from .config_file import SECRET_OPTIONS, encode, same_value
from .instances import read_if_present

# Comments too: an old key is often left in one.
_KEY = re.compile(rf"(\b(?:{'|'.join(SECRET_OPTIONS)})[ \t=]+[\"']?)([0-9][0-9a-zA-Z]*)")
_PLACEHOLDER = re.compile(r"<hidden [0-9a-f]{16}>")


class KeyStore:
    """Each key is replaced by a salted digest. Only a write stores the keys themselves, in a 0600 file."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._keys: dict[str, str] = {}

    def hide(self, text: str) -> str:
        return _KEY.sub(lambda match: match[1] + self._placeholder(match[2]), text)

    def reveal(self, text: str, config_file: str) -> str:
        """Also stores every key seen so far, among them those of the file that is about to be replaced."""
        directory, name = posixpath.split(config_file)
        path = f"{directory}/.{name}.rdmaops-keys"
        stored = json.loads(read_if_present(self._system, path) or b"{}")
        keys: dict[str, str] = {**stored, **self._keys}
        if any(placeholder not in keys for placeholder in _PLACEHOLDER.findall(text)):
            raise FabricError(f"{path} no longer holds a key of this file; set the keys again with opensm_config")
        if keys != stored:
            self._system.write_file(path, json.dumps(keys).encode(), 0o600)
        return _PLACEHOLDER.sub(lambda match: keys[match[0]], text)

    def _placeholder(self, key: str) -> str:
        # opensm's defaults are no secret.
        if same_value(key, "0") or same_value(key, "1"):
            return key
        salt = self._system.hostname().encode()
        with contextlib.suppress(OSError):
            salt = self._system.read_bytes("/etc/machine-id")
        placeholder = f"<hidden {hashlib.sha256(salt + encode(key)).hexdigest()[:16]}>"
        self._keys[placeholder] = key
        return placeholder
