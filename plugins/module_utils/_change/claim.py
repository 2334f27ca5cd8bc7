"""Which playbook run holds a change, and which nodes are in it. Each node keeps this in its journal."""

from __future__ import annotations

from typing import TypedDict

from .._errors import InvalidInput, Refused
from .._values import to_list, to_mapping
from .journal import Journal

_NOTE = "claim"


class _Claim(TypedDict):
    # Unique to one run of a playbook.
    run: str
    # The earlier runs of the same change that this one continues.
    replaces: list[str]
    # The inventory names of the nodes that stay or go together.
    members: list[str]
    # The inventory group of those nodes, since one id may name changes in several.
    groups: list[str]
    # Where the run is, for people and for telling whether it is alive.
    controller: str
    process: str


class Claim(_Claim, total=False):
    # The id of the AWX workflow job that the run is part of.
    workflow: str


def parse_claim(value: object) -> Claim | None:
    if value is None:
        return None
    given = to_mapping(value, "claim", Claim.__annotations__)
    if not given.get("run"):
        raise InvalidInput("claim has no run; give a name that is unique to this run, or leave claim out")

    def names(key: str) -> list[str]:
        return [str(name) for name in to_list(given.get(key))]

    claim = Claim(
        run=str(given["run"]),
        replaces=names("replaces"),
        members=names("members"),
        groups=names("groups"),
        controller=str(given.get("controller") or "another controller"),
        process=str(given.get("process") or ""),
    )
    if given.get("workflow"):
        claim["workflow"] = str(given["workflow"])
    return claim


def claim_of(journal: Journal | None) -> Claim | None:
    claim: Claim | None = journal.notes.get(_NOTE) if journal else None
    return claim


def record_claim(journal: Journal, claim: Claim | None) -> None:
    if claim and claim != claim_of(journal):
        journal.note(_NOTE, claim)


def refuse_other_run(journal: Journal | None, claim: Claim | None) -> None:
    """A caller without a claim, such as the console, is never refused."""
    held = claim_of(journal)
    if journal and claim and held and held["run"] not in (claim["run"], *claim["replaces"]):
        raise Refused(
            f"change {journal.change_id} is held by another run, from {held['controller']}; follow that run's output",
            other_run=held["run"],
        )
