"""What a module that writes to a host imports."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .node import local_node

if TYPE_CHECKING:
    # Never run. Ansible packs only files that are imported somewhere, and the command is cut from that payload.
    from .main import main  # noqa: F401  # pylint: disable=unused-import

__all__ = ["local_node"]
