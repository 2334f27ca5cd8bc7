"""A switch's explicit QoS and MTU configuration, as the change engine sees it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._change.setting import Setting
from ..._errors import InvalidInput
from .commit import Committer
from .defaults import MULTI_TC, roce_mode
from .tree import Path, is_managed, leaf, path_of, with_values

NAME = "nvue_config"
# The other features only reload switchd, which drops nothing.
_BUFFER_FEATURES = ("roce", "pfc", "link-pause", "traffic-pool", "egress-queue-mapping")


class Config(Setting):
    """A target is a key path such as qos/roce/mode. Its value is what is explicitly configured, or None."""

    name = NAME
    volatile = False
    atomic = True

    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        # An interface's type or an empty object cannot be put back once others have configured more under it.
        self._overtaken: dict[str, Any] = {}

    def read(self, target: str) -> Any:
        value = leaf(self._committer.running(), _managed_path(target))
        return self._overtaken.get(target, value)

    def write(self, target: str, value: Any) -> None:
        self.write_all({target: value})

    def write_all(self, values: Mapping[str, Any]) -> None:
        paths = {target: _managed_path(target) for target in values}
        reachable = with_values(self._committer.running(), values)
        self._committer.write(values)
        for target, value in values.items():
            self._overtaken.pop(target, None)
            if value in (None, {}) and leaf(reachable, paths[target]) != value:
                self._overtaken[target] = value

    def disruptive(self, target: str, before: Any, after: Any) -> str | None:
        reason = _disruption(target)
        if path_of(target)[:2] == ("qos", "roce"):
            running = self._committer.running()
            if roce_mode(running) == MULTI_TC != roce_mode(with_values(running, {target: after})):
                return f"it ends packet trimming, and {reason}"
        if not reason and self._committer.own_waiting() and any(map(_disruption, self._committer.live_values())):
            return "the change's earlier writes are withdrawn and applied again with it, which may drop packets"
        return reason


def _disruption(target: str) -> str | None:
    path = path_of(target)
    if path[2:] == ("link", "mtu"):
        return "changing a port's MTU may drop packets"
    feature = path[1] if path[0] == "qos" else "".join(path[3:4])
    return "it rebuilds the switch's buffers, which may drop packets" if feature in _BUFFER_FEATURES else None


def _managed_path(target: str) -> Path:
    path = path_of(target)
    if not is_managed(path):
        raise InvalidInput(f"{target!r} is not a QoS or MTU key; pass records as a writer returned them")
    return path
