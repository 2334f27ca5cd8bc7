"""Making a change outlive a reboot on a switch that does not save by itself."""

from __future__ import annotations

from collections.abc import Iterable

from ..._errors import FabricError
from ..._io import System
from .ranges import listed
from .switch import Switch
from .tree import changed_paths, target_of

_SAVE_SECONDS = 30
_UNTIL_SAVED = "a reboot undoes this until you run `nv config save`"


def save_if_ours(system: System, switch: Switch, targets: Iterable[str], choice: str) -> str | None:
    """Save, unless that would also save someone else's work unasked. Gives a warning if a reboot would undo ours."""
    ours = set(targets)
    try:
        running = switch.running()
        if choice == "never" or switch.release.auto_saves(running):
            return None
        unsaved = changed_paths(running, switch.startup())
        others = [path for path in unsaved if target_of(path) not in ours]
        if len(others) == len(unsaved):
            return None
        if others and choice != "always":
            return (
                f"the configuration was not saved, since that would also save other unsaved changes "
                f"({listed(' '.join(path[:2]) for path in others)}); {_UNTIL_SAVED}"
            )
        switch.transport.save()
        if system.wait_until(lambda: switch.startup() == running, _SAVE_SECONDS, 0.5):
            return None
        problem = f"the startup configuration still differs after {_SAVE_SECONDS} s"
    except FabricError as error:
        problem = str(error)
    return f"the configuration may not be saved ({problem}); {_UNTIL_SAVED}"
