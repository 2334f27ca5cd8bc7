"""The work of roce_capture_info: open a file, summarize it, judge it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .._errors import InvalidInput
from .._io import System
from .summary import summarize
from .verdict import Expectation, judge


def capture_info(system: System, params: Mapping[str, Any]) -> dict[str, Any]:
    path = params["path"]
    # A mistake in `expect` should not wait for a long file to be read.
    expect = None if params["expect"] is None else Expectation.parse(params["expect"])
    if not system.exists(path):
        raise InvalidInput(f"{path} does not exist here. For a file on the controller, add delegate_to: localhost.")
    # Opening a pipe would wait for a writer for ever.
    if not os.path.isfile(system.path(path)):
        raise InvalidInput(f"{path} is a directory, pipe, device or broken link. Give the path of one capture file.")
    with system.open_binary(path) as stream:
        summary = summarize(stream, name=path, dropped=params["dropped"], headers=params["headers"])
    return {"changed": False, **summary, **(judge(summary, expect) if expect else {})}
