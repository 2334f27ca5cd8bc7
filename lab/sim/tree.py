"""The virtual files of /sys and /proc."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Union


def refusal(code: int, path: str | None = None) -> OSError:
    return OSError(code, os.strerror(code), path)


class Attribute(NamedTuple):
    """`read` gives the text or a number; `write` gets the text as written. Either may raise a `refusal`."""

    read: Callable[[], object]
    write: Callable[[str], None] | None = None


class Link(NamedTuple):
    """A symbolic link to an absolute virtual path."""

    destination: str


class Folder(NamedTuple):
    """A directory whose entries are made when it is entered. Only configfs takes `mkdir` and `rmdir`, of a name."""

    entries: Callable[[], Mapping[str, Entry]]
    mkdir: Callable[[str], None] | None = None
    rmdir: Callable[[str], None] | None = None


# Text or a number is a read-only file, and a dict is a directory.
Entry = Union[str, int, Attribute, Link, Folder, dict[str, "Entry"]]


class Tree:
    def __init__(self, files: Iterable[tuple[str, Entry]]) -> None:
        self._root: dict[str, Entry] = {}
        self._entered: dict[int, Mapping[str, Entry]] = {}
        for path, entry in files:
            for name in reversed(path.strip("/").split("/")):
                entry = {name: entry}
            if isinstance(entry, dict):
                _merge(self._root, entry)

    def find(self, path: str, follow: bool = True) -> Entry:
        entry: Entry = self._root
        names = [name for name in path.split("/") if name]
        for position, name in enumerate(names, 1):
            children = self.children(entry, path)
            if name not in children:
                raise refusal(errno.ENOENT, path)
            entry = children[name]
            if isinstance(entry, Link) and (follow or position < len(names)):
                entry = self.find(entry.destination)
        return entry

    def children(self, entry: Entry, path: str) -> Mapping[str, Entry]:
        if isinstance(entry, dict):
            return entry
        if not isinstance(entry, Folder):
            raise refusal(errno.ENOTDIR, path)
        if id(entry) not in self._entered:
            self._entered[id(entry)] = entry.entries()
        return self._entered[id(entry)]


def _merge(directory: dict[str, Entry], more: dict[str, Entry]) -> None:
    for name, entry in more.items():
        present = directory.get(name)
        if isinstance(present, dict) and isinstance(entry, dict):
            _merge(present, entry)
        else:
            directory[name] = entry
