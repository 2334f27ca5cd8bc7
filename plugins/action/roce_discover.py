# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._errors import FabricError, InvalidInput
from ..plugin_utils.action import say
from ..plugin_utils.audit.gathering import GatheringAction
from ..plugin_utils.audit.options import SAVED, directories
from ..plugin_utils.audit.saved import unread_node
from ..plugin_utils.discover import summary
from ..plugin_utils.discover.directory import replace, require_replaceable
from ..plugin_utils.discover.layout import Layout
from ..plugin_utils.discover.run import discover
from ..plugin_utils.evidence import evidence_dir
from ..plugin_utils.inventory import GROUPS, HOST, SWITCH

_MOST_LISTED = 10


class ActionModule(GatheringAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "choices": ["start", "write"], "default": "write"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        variables = self.run_variables()
        output, saved = evidence_dir(variables) / "discover", directories(variables, SAVED)
        require_replaceable(output, (Path(str(source)) for source in self.task_vars["ansible_inventory_sources"]))
        if args["step"] == "write":
            return self._write(output, saved)
        if not saved:
            self._prepare_staging()
        return {"live": not saved, "directory": str(self._staging)}

    def _write(self, output: Path, saved: list[Path]) -> dict[str, Any]:
        nodes = self._gather(saved)[0]
        members = [*self.members(GROUPS[HOST]), *self.members(GROUPS[SWITCH])]
        left_out = {name: unread_node(name, [HOST], "it is outside --limit") for name in members if name not in nodes}
        discovery = discover({**nodes, **left_out})
        layout = Layout(discovery, {str(group): self.members(group) for group in self.task_vars["groups"]})
        if not (discovery.fabrics or discovery.unread):
            raise InvalidInput(
                f"there is no RoCE host or switch to discover; put them in {GROUPS[HOST]} and {GROUPS[SWITCH]}, "
                f"or give their snapshots in {SAVED}"
            )
        lines = summary.summary(discovery, layout, _MOST_LISTED)
        if not discovery.fabrics:
            raise FabricError(f"no node could be read, so nothing was written. {' '.join(map(str.strip, lines))}")
        kept = replace(output, {**layout.files, "README.md": summary.readme(discovery, layout)})
        moved = [f"The last discovery had been edited, and is now in {kept}"] if kept else []
        say([*lines, *moved, f"{summary.conclusion(discovery)}. Variables: {output}"])
        return {"directory": str(output), **summary.as_data(discovery, layout)}
