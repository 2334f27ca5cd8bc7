"""A Cumulus Linux release, and where releases spell things differently."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._errors import Unsupported
from .tree import Tree, get

NEWEST_KNOWN = 18


@dataclass(frozen=True)
class Release:
    text: str
    minor: int

    def roce_switch(self, enabled: bool) -> Tree:
        if self.minor >= 15:
            return {"state": "enabled" if enabled else "disabled"}
        return {"enable": "on" if enabled else "off"}

    def auto_saves(self, config: Tree) -> bool:
        explicit = get(config, "system", "config", "auto-save", "state" if self.minor >= 10 else "enable")
        return self.minor >= 9 if explicit is None else explicit in ("on", "enabled", True)

    def has_view(self, view: str) -> bool:
        """Whether a RoCE view of all ports exists, and is safe to ask for."""
        # On these releases, the status of all ports at once loads the switch's CPU.
        loads_cpu = view == "qos-roce-status" and re.fullmatch(r"5\.16(\.[0-4])?", self.text)
        return self.minor >= 14 and not loads_cpu

    def require(self, what: str, since: int, until: int | None = None) -> None:
        if self.minor < since:
            raise Unsupported(
                f"{what} needs Cumulus Linux 5.{since} or later, and this switch runs {self.text}; "
                "upgrade it or leave that out"
            )
        if until is not None and self.minor > until:
            raise Unsupported(
                f"{what} exists only in Cumulus Linux 5.{since} to 5.{until}, and this switch runs {self.text}; "
                "leave it out"
            )


def find_release(*candidates: object) -> Release | None:
    """From the first text that holds a version, such as "Cumulus Linux 5.4.0"."""
    for candidate in candidates:
        match = re.search(r"([0-9]+)\.([0-9]+)(\.[0-9]+)?", candidate) if isinstance(candidate, str) else None
        if match and match[1] != "5":
            raise Unsupported(f"the switch runs {candidate}; only Cumulus Linux 5.x is supported")
        if match:
            return Release(match[0], int(match[2]))
    return None


def system_release(system: Tree) -> Release:
    release = find_release(
        get(system, "version", "product-release"), system.get("product-release"), system.get("build")
    )
    if release is None:
        raise Unsupported("the switch does not say which release it runs; check that `nv show system` works there")
    return release
