"""One node's variables, validated against the table and evaluated at most once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Callable

from ..module_utils._errors import InvalidInput
from ..module_utils._profile import parse_profile
from .variable_table import FOREIGN, TABLE, Scope, Variable
from .variable_types import is_blank, plain

__all__ = ["TABLE", "Scope", "Variable", "Variables", "describe_variable"]

# Overrides may mend a profile that is wrong alone, so the two are checked together.
_PROFILE = ("roce_profile", "roce_profile_overrides")


def describe_variable(name: str) -> Variable:
    return TABLE[name] if name in TABLE else FOREIGN[name]


class Variables:
    """`source` gives a variable's templated value, or None. Undefined, null and blank all count as unset."""

    def __init__(self, source: Callable[[str], object]) -> None:
        self._source = source
        self._evaluated: dict[str, Any] = {}
        self._parsed: dict[str, Any] = {}

    @staticmethod
    def recorded(values: Mapping[str, Any], secrets_from: Variables | None = None) -> Variables:
        """Reads back what `record` gave."""
        recorded = _Recorded(values.get)
        return Variables.combined(lambda name: secrets_from if secrets_from and _is_secret(name) else recorded)

    @staticmethod
    def combined(choose: Callable[[str], Variables]) -> Variables:
        """Reads each name from the `Variables` that `choose` gives for it."""
        return _Recorded(lambda name: choose(name)._given_value(name))

    def __getitem__(self, name: str) -> Any:
        """The value in its normal form, or the default."""
        variable, value = describe_variable(name), self._given_value(name)
        if value is not None:
            return value
        return self[variable.fallback] if variable.fallback else variable.normal_default()

    def given(self, name: str) -> bool:
        return self._evaluate(describe_variable(name).name) is not None

    def check(self, *names: str) -> None:
        """Refuse a bad value now, not halfway."""
        for name in names:
            self._given_value(name)

    def evaluated_names(self) -> list[str]:
        return list(self._evaluated)

    def record(self, names: Iterable[str]) -> dict[str, Any]:
        """Those that are given, and never a secret."""
        return {name: self[name] for name in names if not _is_secret(name) and self.given(name)}

    def _evaluate(self, name: str) -> Any:
        if name not in self._evaluated:
            try:
                value = plain(self._source(name))
                self._evaluated[name] = None if is_blank(value) else value
            except InvalidInput as error:
                self._evaluated[name] = error
        if isinstance(self._evaluated[name], InvalidInput):
            raise self._evaluated[name]
        return self._evaluated[name]

    def _given_value(self, name: str) -> Any:
        if name not in self._parsed:
            value = self._evaluate(name)
            self._parsed[name] = None if value is None else self._parse(describe_variable(name), value)
        return self._parsed[name]

    def _parse(self, variable: Variable, value: Any) -> Any:
        if variable.name in _PROFILE:
            parse_profile(*map(self._evaluate, _PROFILE))
        try:
            return variable.type.parse(value, variable.name)
        except InvalidInput:
            if not variable.secret:
                raise
        wanted = "a mapping" if variable.type.label == "mapping" else variable.type.label
        raise InvalidInput(f"{variable.name} is not {wanted}; correct it. Its value is secret, and is not shown")


class _Recorded(Variables):
    """Its source gives normal forms."""

    def _parse(self, variable: Variable, value: Any) -> Any:
        return value


def _is_secret(name: str) -> bool:
    return name in TABLE and TABLE[name].secret
