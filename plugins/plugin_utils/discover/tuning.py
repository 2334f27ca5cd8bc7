"""Which tuning is the site's: that of most nodes of a kind, such as hosts with one driver or switches of one tier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..audit.names import fold
from ..report.text import value_text
from .votes import majority

KEEP = "keep"
# By a setting's dotted name. None where the profile alone gives what the node has; absent where it has no such thing.
Found = dict[str, Any]


@dataclass
class Agreed:
    by_node: dict[str, Found] = field(default_factory=lambda: defaultdict(dict))
    departures: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)


def agree(
    found: Mapping[str, Found], kinds: Mapping[str, object], voters: Collection[str], portable: Collection[str] = ()
) -> Agreed:
    """A `portable` setting means the same to every kind, so where several kinds agree on it, it binds a lone other."""
    agreed = Agreed()
    for setting in dict.fromkeys(setting for values in found.values() for setting in values):
        peers = defaultdict(list)
        for name in (name for name in found if setting in found[name]):
            peers[kinds[name]].append(name)
        votes = {name: found[name][setting] for names in peers.values() for name in names if name in voters}
        overall = majority(votes)
        backers = {kinds[name] for name, value in votes.items() if overall and value == overall.value}
        binding = setting in portable and len(backers) > 1 and overall is not None and overall.value != KEEP
        for names in peers.values():
            own = {name: votes[name] for name in names if name in votes}
            usual = majority(own)
            if overall and (binding if len(own) == 1 else not usual and (not own or overall.value in own.values())):
                usual = overall
            if own and not usual:
                agreed.notes.append(f"There is no majority on {setting} among {fold(own)}, so each keeps its own.")
            for name in names:
                agreed.by_node[name][setting] = usual.value if usual else own.get(name)
                if usual and name in own and own[name] != usual.value:
                    agreed.departures[name].append(f"{setting} is {_shown(own[name])}, not {_shown(usual.value)}")
    return agreed


def _shown(value: object) -> str:
    if value is None or value == KEEP:
        return "as the profile sets it" if value is None else "not set up"
    return f"{{{value_text(value)}}}" if isinstance(value, Mapping) else value_text(value)
