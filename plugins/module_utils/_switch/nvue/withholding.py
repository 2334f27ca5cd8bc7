"""What a switch's recording leaves out: all of a reply but the keys listed here."""

from __future__ import annotations

import json
import re
from itertools import takewhile
from typing import Any
from urllib.parse import unquote, urlsplit

# A key's rule is ALL, NAME, or the rules of the keys below it. ANY stands for every other key, and NAMED for every
# other key where that is itself a name.
ALL, NAME, ANY, NAMED = "all", "name", "*", "*name"
_ADDRESSES: dict[str, Any] = {"address": {ANY: {}}}
_NEIGHBOUR = {
    "chassis": {"system-name": NAME, "chassis-id": NAME},
    "port": dict.fromkeys(("name", "type", "mtu"), ALL),
}
_LINK = ("mtu", "speed", "state", "oper-status", "admin-status", "mac", "mac-address", "breakout")
_INTERFACE = {
    **dict.fromkeys(("type", "qos", "counters", "vlan"), ALL),
    **dict.fromkeys(("ip", "ipv4", "ipv6"), _ADDRESSES),
    "link": dict.fromkeys(_LINK, ALL),
    "bond": {"member": {ANY: {}}},
    "lldp": {"neighbor": {NAMED: _NEIGHBOUR}},
}
_MODEL = dict.fromkeys(("system-type", "model", "asic-model"), ALL)
_REVISION = {"state": ALL, "transition": ALL, "message": ALL}
_ROOT: dict[str, Any] = {
    "header": dict.fromkeys(("model", "version", "nvue-api-version", "rev-id"), ALL),
    "qos": ALL,
    "interface": {ANY: _INTERFACE},
    "system": {
        **dict.fromkeys(("build", "product-release"), ALL),
        "version": {"product-release": ALL},
        "hostname": NAME,
        "config": {"auto-save": ALL},
    },
    "platform": {**_MODEL, "hardware": _MODEL},
    "revision": {ANY: _REVISION},
}
_ROOT.update(set=_ROOT, unset=_ROOT)
_ERROR = dict.fromkeys(("detail", "title", "status", "validation"), ALL)
# Before 5.5 a revision's id holds its author.
_AUTHOR = re.compile(r"changeset/([^/\s]+)/")


class NvueWithholder:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._withheld: dict[str, int] = {}

    def reply(self, operation: str, arguments: list[Any], reply: Any) -> Any:
        self.names.update(_AUTHOR.findall(str(reply)))
        if operation == "hostname":
            self.names.add(reply)
        elif operation == "run" and "json" in arguments:
            words = list(takewhile(lambda word: not word.startswith("-"), arguments[1:]))
            path = words[1:] if words[0] == "show" else ["revision"] * (words[1] == "revision")
            return {**reply, "stdout": self._cut_text(reply["stdout"], _rules_at(path))}
        elif operation == "request":
            status, body = reply
            path = [unquote(part) for part in urlsplit(arguments[1]).path.split("/") if part]
            # A revision comes flat, or wrapped in its id.
            rules = {**_REVISION, ANY: _REVISION} if path[:1] == ["revision"] else _rules_at(path)
            return [status, self._cut_text(body, rules if status < 300 else _ERROR)]
        return reply

    def _cut_text(self, text: str, rules: Any) -> str:
        try:
            return json.dumps(self._cut(json.loads(text), rules))
        except ValueError:
            # A complaint is one line. Anything longer may be half a configuration.
            return text if re.fullmatch(r"[^\n{\[]{0,300}\s*", text) else "withheld"

    def _cut(self, value: Any, rules: Any) -> Any:
        if rules == NAME and isinstance(value, str):
            self.names.add(value)
        if isinstance(rules, str) or value is None:
            return value
        if isinstance(value, list):
            return [self._cut(item, rules) for item in value]
        if not isinstance(value, dict):
            return self._number(value)
        kept, rest = {}, {}
        for key, item in value.items():
            rule = rules.get(key, rules.get(ANY, rules.get(NAMED)))
            self.names.update([key] if NAMED in rules else [])
            if rule is None or (key == "message" and not str(item).startswith("rdmaops")):
                rest[key] = item
            else:
                kept[key] = self._cut(item, rule)
        return {**kept, "withheld": self._number(rest)} if rest else kept

    def _number(self, value: Any) -> int:
        """Equal parts get equal numbers, since whole configurations are compared."""
        return self._withheld.setdefault(json.dumps(value, sort_keys=True), len(self._withheld))


def _rules_at(path: list[str]) -> Any:
    rules: Any = _ROOT
    for key in path:
        rules = rules if isinstance(rules, str) else rules.get(key, rules.get(ANY, {}))
    return rules
