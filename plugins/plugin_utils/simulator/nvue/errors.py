"""What the simulated switch answers when it will not do something."""

from __future__ import annotations


class Refusal(Exception):
    """A refused request. REST shows the status; the CLI prints the detail."""

    def __init__(self, detail: str, status: int = 400, location: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.location = location


def not_found() -> Refusal:
    return Refusal("The requested URL was not found on the server.", 404)
