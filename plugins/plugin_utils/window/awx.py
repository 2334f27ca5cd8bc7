"""What a window must know of AWX, which gives each job a directory and a container, and then discards both."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ...module_utils._errors import describe
from ..evidence import local_path
from ..variables import Variables

_MARKS = ".pre-flights"


def under_awx(variables: Variables) -> bool:
    return bool(variables["awx_job_id"] or variables["tower_job_id"] or os.getenv("AWX_PRIVATE_DATA_DIR"))


def outlives_job(path: object) -> bool:
    """False for the places that are known to vanish with a job. Whether a mount lasts takes two jobs to see."""
    if path is None or not os.path.isabs(str(path)):
        return False
    discarded = ("/runner", os.getenv("AWX_PRIVATE_DATA_DIR") or "/runner", os.getcwd())
    return not any(local_path(path).is_relative_to(place) for place in discarded if place != "/")


def leave_marks(directories: Iterable[Path], mark: str) -> list[str]:
    """An empty file in each, for a later job to look for. Gives what went wrong."""
    problems = []
    for directory in directories:
        try:
            (directory / _MARKS).mkdir(parents=True, exist_ok=True)
            (directory / _MARKS / mark).touch()
        except OSError as error:
            problems.append(f"{directory} takes no file ({describe(error)})")
    return problems


def missing_marks(directories: Iterable[Path], mark: str) -> list[str]:
    return [
        f"{directory} lacks the file that the pre-flight job left there, so it does not outlive a job"
        for directory in directories
        if not os.path.exists(directory / _MARKS / mark)
    ]
