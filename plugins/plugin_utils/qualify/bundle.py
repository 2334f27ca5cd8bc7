"""The bundle: every recorded module run of a qualification, fit to be sent to strangers. See docs/qualify.md."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from ...module_utils._checks import Check
from .pseudonyms import Pseudonyms

FORMAT = 1
_SECRET_OPTIONS = ("username", "password", "token")
# Paths on the controller, which a replay has no use for.
_LOCAL_OPTIONS = ("ca_file", "journal_dir")


class Recording(TypedDict):
    """One module run."""

    module: str
    options: dict[str, Any]
    # What the module returned, less the tape.
    result: dict[str, Any]
    tape: str


def shareable_options(options: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if name not in _LOCAL_OPTIONS}
    return {**kept, **{name: "not-recorded" for name in _SECRET_OPTIONS if name in kept}}


def conclusions(result: Mapping[str, Any]) -> dict[str, Any]:
    """What a replay must find again. Wording is free to change."""
    checks: list[Check] = result.get("checks", [])
    return {
        "failed": bool(result.get("failed")),
        "verdicts": [[found["name"], found["verdict"]] for found in checks],
        "start": result.get("start"),
        "plan": [[step[key] for key in ("setting", "target", "before", "after")] for step in result.get("plan", [])],
    }


def bundle_text(
    recordings: Sequence[tuple[str, Recording]], summary: Mapping[str, Any], known_names: Iterable[str]
) -> str:
    tapes = [json.loads(recording["tape"]) for _node, recording in recordings]
    hide = Pseudonyms([*known_names, *(name for tape in tapes for name in tape["names"])])

    def values_hidden(fields: Mapping[str, Any], plain: Sequence[str] = ()) -> str:
        return json.dumps({key: item if key in plain else hide.document(item) for key, item in fields.items()})

    # One call a line, so that its sender can read it through.
    runs = []
    for (node, recording), tape in zip(recordings, tapes):
        options = json.loads(values_hidden(recording["options"], ("step", "transport")))
        head = {"node": node, "module": recording["module"], "options": options}
        head.update(concluded=conclusions(recording["result"]), message=recording["result"].get("msg"))
        calls = ",\n".join(values_hidden(call, ("call",)) for call in tape["calls"])
        opening = values_hidden(head, ("module", "options")).removesuffix("}")
        runs.append(
            f'{opening},\n"calls": [\n{calls}\n],\n"order": {json.dumps(tape["order"], separators=(",", ":"))}}}'
        )
    joined = ",\n".join(runs)
    return f'{{"format": {FORMAT},\n"summary": {values_hidden(summary)},\n"runs": [\n{joined}\n]}}\n'
