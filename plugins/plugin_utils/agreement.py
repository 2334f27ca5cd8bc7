"""One value of a run-wide variable for all of a run's nodes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Callable

from ..module_utils._errors import InvalidInput
from ..module_utils._values import some
from .variables import Variables


def agreed_variables(
    nodes: Sequence[str],
    may_be_unset: Collection[str],
    variables_of: Callable[[str], Variables],
    definition_of: Callable[[str, str], str],
) -> Variables:
    """Reading a name gives the value that the nodes share, or an error that names those that differ.

    Nodes with the same definition share one evaluation, so a time stamp cannot differ between them.
    """

    def choose(name: str) -> Variables:
        by_definition: dict[str, list[str]] = {}
        for node in nodes:
            by_definition.setdefault(definition_of(name, node), []).append(node)
        sides: list[tuple[Variables, list[str]]] = []
        for alike in by_definition.values():
            variables = variables_of(alike[0])
            try:
                value = variables[name]
            except InvalidInput as error:
                if len(by_definition) == 1:
                    raise
                raise InvalidInput(f"{some(alike)}: {error}") from error
            voters = [node for node in alike if variables.given(name) or node not in may_be_unset]
            same = next((names for other, names in sides if other[name] == value), None)
            if same is not None:
                same += voters
            elif voters:
                sides.append((variables, voters))
        if len(sides) > 1:
            values = [f"{_shown(variables, name)} on {some(names)}" for variables, names in sides]
            raise InvalidInput(f"{name} is {' but '.join(values[:3])}; give the whole run one value")
        return sides[0][0] if sides else variables_of(nodes[0])

    return Variables.combined(choose)


def _shown(variables: Variables, name: str) -> str:
    return repr(variables[name]) if variables.given(name) else "unset"
