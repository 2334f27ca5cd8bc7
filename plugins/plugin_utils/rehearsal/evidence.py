"""<evidence>/rehearsal: the copy's window and rollback, marked so that nobody takes them for real ones."""

from __future__ import annotations

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils._errors import FabricError, Refused, describe
from ..documents import Gate, RehearsalStage
from ..evidence import load_nodes, node_file, read_json, read_json_if_present, write_json
from ..report.write import write_reports
from ..window.audits import AFTER, AUDIT_BEFORE, CURRENT, SETTLED
from ..window.directory import EARLIER
from .originals import Originals

# The directory's name, the id of the copy's change, and the key that marks its files.
NAME = "rehearsal"
_MARK = ".rehearsal"
_ORIGINALS = "snapshots"


@dataclass
class Summary:
    directory: Path
    digest: str = ""
    stages: list[RehearsalStage] = field(default_factory=list)
    not_modelled: list[str] = field(default_factory=list)
    # Those that would refuse a real window.
    closed_gates: list[Gate] = field(default_factory=list)

    @property
    def failures(self) -> list[RehearsalStage]:
        return [stage for stage in self.stages if not stage["passed"]]

    @property
    def report(self) -> str | None:
        """None after a refusal of the variables, which leaves no evidence."""
        path = self.directory / "report.html"
        return str(path) if path.exists() else None

    @property
    def headline(self) -> str:
        return f"The rehearsal {'FAILED' if self.failures else 'passed'} on a simulated copy; no real node was changed"

    @property
    def problem(self) -> str:
        """Why the playbook fails; empty if it does not."""
        return f"{self.failures[0]['stage']}: {self.failures[0]['detail']}. {self.headline}." if self.failures else ""


@contextmanager
def taken(directory: Path) -> Iterator[None]:
    """Only an earlier rehearsal may be replaced, and a real change may have been given this name."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        record = read_json_if_present(directory / "window.json")
        if any(directory.iterdir()) and not ((directory / _MARK).exists() and (record is None or NAME in record)):
            raise Refused(f"{directory} holds files that no rehearsal wrote; move them, or set roce_evidence_dir")
        lock = open(directory / _MARK, "a")  # noqa: SIM115
    except OSError as error:
        raise FabricError(f"cannot keep evidence in {directory} ({describe(error)}); set roce_evidence_dir") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"another rehearsal is writing to {directory}; let it finish") from None
        yield


def publish(source: Path, originals: Originals, summary: Summary) -> None:
    """From where the copy's runs left their evidence, so that no unmarked file is ever in the operator's."""
    directory = summary.directory
    for path in directory.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _MARK:
            path.unlink()
    for node, saved in originals.files.items():
        write_json(node_file(directory / _ORIGINALS, node), saved, compact=True)
    old, new = (json.dumps(str(place))[1:-1] for place in (source, directory))
    for path in source.rglob("*.json"):
        if EARLIER not in path.relative_to(source).parts:
            text = path.read_text(encoding="utf-8").replace(old, new)
            marked = {NAME: True, **json.loads(text)}
            write_json(directory / path.relative_to(source), marked, compact=text.count("\n") < 2)
    for path in (directory / "window.json", directory / "rollback" / "rollback.json"):
        if path.exists():
            _report_again(path, summary)


def _report_again(path: Path, summary: Summary) -> None:
    directory, record = path.parent, read_json(path)
    record.update(stages=summary.stages, not_modelled=summary.not_modelled)
    if "gates" in record:
        closed = {gate["gate"]: gate for gate in summary.closed_gates}
        record["gates"] = [
            _waived(closed[its["gate"]], its) if its["gate"] in closed else its for its in record["gates"]
        ]
        record["rollback_command"] = ""
    write_json(path, record)
    first, later = _nodes(directory, CURRENT), _nodes(directory, AFTER, SETTLED)
    before = read_json_if_present(directory / AUDIT_BEFORE) if later else None
    write_reports(directory, read_json(directory / "findings.json"), {**first, **later}, record, None, before)


def _waived(real: Gate, on_copy: Gate) -> Gate:
    if on_copy["passed"] is False:
        return on_copy
    detail = f"Waived for the rehearsal. A real window would be refused: {real['detail']}"
    return Gate(gate=real["gate"], passed=None, status="unknown", detail=detail)


def _nodes(directory: Path, *folders: str) -> dict[str, Any]:
    present = (directory / folder for folder in folders if (directory / folder).is_dir())
    return {name: node for folder in present for name, node in load_nodes(folder).items()}
