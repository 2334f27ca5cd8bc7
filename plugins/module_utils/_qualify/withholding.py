"""What a host's recording leaves out."""

from __future__ import annotations

import json
import re
from typing import Any

from .host_trials import SCRATCH_FILE

_FILE_READS = ("read_bytes", "read_text", "read_attribute", "open_binary")
# The first pattern that fits a path gives the parts of the file that are kept. Of any other file, nothing is.
_KEPT = (
    (r"/proc/\w+/environ", r"(?:^|\0)SSH_CONNECTION=[^\0]*"),
    (r"/proc/net/tcp6?", r"\A.*\n|(?m:^ *\d+: \w+:0016 \w+:\w+ 01)|(?<=\d)\n"),
    (r"/proc/\w+/stat", r"\) \w \d+"),
    (rf"/sys/.*|/proc/sys/.*|{SCRATCH_FILE}|/etc/systemd/system/rdmaops-.*", r"(?s).+"),
)
_LLDP_KEPT = ("name", "type", "oui", "subtype", "via")
_FREE_TEXT = ("ifalias", "altnames", "src-addr", "dst-addr")


class HostWithholder:
    def __init__(self) -> None:
        self.names: set[str] = set()

    def reply(self, operation: str, arguments: list[Any], reply: Any) -> Any:
        if operation == "hostname":
            self.names.add(reply)
        elif operation in _FILE_READS:
            return _kept_of_file(arguments[0], reply)
        elif operation == "run" and (arguments[0] in ("lldpctl", "ip") or "cm_id" in arguments):
            return {**reply, "stdout": self._json(arguments[0], reply["stdout"])}
        return reply

    def _json(self, tool: str, text: str) -> str:
        try:
            parsed = json.loads(text, strict=False)
        except ValueError:
            return text and "withheld"
        return json.dumps(self._lldp(parsed, ()) if tool == "lldpctl" else _without_free_text(parsed))

    def _lldp(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [self._lldp(item, path) for item in value]
        if isinstance(value, dict):
            return {key: self._lldp(item, (*path, key)) for key, item in value.items()}
        if path[-3:] in (("chassis", "name", "value"), ("chassis", "id", "value")):
            self.names.add(str(value))
            return value
        kept = path[-1] in _LLDP_KEPT or path[-3:] in (("port", "id", "value"), ("port", "mfs", "value"))
        return value if kept or isinstance(value, bool) else ""


def _kept_of_file(path: str, text: str) -> str:
    kept = next((kept for pattern, kept in _KEPT if re.fullmatch(pattern, path)), None)
    if kept is None:
        # All that is asked of the site's own files is whether a line starts doRoCE.
        return "doRoCE.sh\n" if re.search(r"(?im)^[^#\n]*doroce", text) and not path.endswith("rdmaops") else ""
    return "".join(re.findall(kept, text))


def _without_free_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_free_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_free_text(item) for key, item in value.items() if key not in _FREE_TEXT}
    return value
