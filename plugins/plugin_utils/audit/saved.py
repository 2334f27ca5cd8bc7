"""Directories of node files. A damaged file becomes a node that could not be read."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...module_utils._errors import InvalidInput
from ..documents import NODE_FORMAT
from ..evidence import read_json

NodeFile = dict[str, Any]


def unread_node(name: str, kinds: Sequence[str], reason: str) -> NodeFile:
    return {
        "format": NODE_FORMAT,
        "node": name,
        "kinds": list(kinds),
        "intent": {},
        "errors": dict.fromkeys(kinds, reason),
    }


def load_saved(directories: Iterable[Path], variable: str) -> tuple[dict[str, NodeFile], dict[str, str]]:
    """The nodes, and by name why a file is not one. Of several files of a node, the newest that was read counts."""
    nodes: dict[str, NodeFile] = {}
    damaged = {}
    for directory in directories:
        if not directory.is_dir():
            raise InvalidInput(f"{variable}: {directory} is not a directory; give one that holds saved snapshots")
        found, faults = 0, []
        for path in _files(directory):
            try:
                node = read_node_file(path)
            except InvalidInput as error:
                damaged[unquote(path.stem)] = str(error)
                faults.append(f"{unquote(path.stem)}: {error}")
                continue
            found += 1
            nodes[node["node"]] = max(node, nodes.get(node["node"], node), key=_freshness)
        if not found:
            raise InvalidInput(
                f"{variable}: {directory} holds no node's snapshot; give a directory such as "
                f"evidence/audit/snapshots or evidence/CHG0042/before{''.join(f'. {fault}' for fault in faults[:3])}"
            )
    return nodes, {name: reason for name, reason in damaged.items() if name not in nodes}


def _files(directory: Path) -> Iterator[Path]:
    """Sliced jobs may each fill a directory of their own."""
    own = sorted(directory.glob("[!.]*.json"))
    return iter(own or sorted(directory.glob("*/[!.]*.json")))


def read_node_file(path: Path) -> NodeFile:
    node = read_json(path)
    if not (isinstance(node, dict) and isinstance(node.get("node"), str) and "kinds" in node):
        raise InvalidInput(f"{path} is not a node's snapshot")
    if node.get("format") != NODE_FORMAT:
        raise InvalidInput(f"{path} has format {node.get('format')!r}; upgrade the collection, or take it again")
    return node


def _freshness(node: NodeFile) -> tuple[bool, str]:
    return not node.get("errors"), str(node.get("taken_at"))


def keep_snapshots(taken: Path, kept: Path) -> None:
    """Other nodes' files stay, as they may come from another slice of the same job."""
    kept.mkdir(parents=True, exist_ok=True)
    for path in taken.glob("*.json"):
        shutil.move(str(path), str(kept / path.name))
