"""The warning that every writer of a ToS byte gives. Pure."""

from __future__ import annotations

from .._profile import dscp_to_tos, parse_tos


def tos_warnings(tos: object, dscp: object) -> list[str]:
    """A small ToS on its own is legal, but is nearly always a DSCP in the wrong option."""
    byte = parse_tos(tos) if tos is not None and dscp is None else 0
    if not 0 < byte < 64:
        return []
    return [f"tos: {byte} marks DSCP {byte >> 2}; for DSCP {byte}, give dscp: {byte} (ToS {dscp_to_tos(byte)})"]
