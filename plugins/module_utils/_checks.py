"""What a qualification finds out about one write or one assumption."""

from __future__ import annotations

from typing import TypedDict

HELD, FAILED, UNKNOWN, NOT_APPLICABLE = "held", "failed", "unknown", "not applicable"


class Check(TypedDict):
    name: str
    verdict: str
    detail: str


def check(name: str, verdict: str, detail: str) -> Check:
    return Check(name=name, verdict=verdict, detail=detail)


def judged(name: str, problem: str | None, otherwise: str) -> Check:
    return check(name, FAILED if problem else HELD, problem or otherwise)
