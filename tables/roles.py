"""The arguments that give columns a job other than being inputs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from .amounts import Role
from .columns import Input
from .errors import InputError, unknown
from .target import Censor, Censoring

# The names of columns; None to look for what they would name; False for independent rows.
type Grouping = Hashable | list[Hashable] | Literal[False] | None
type Timing = Hashable | Literal[False] | None


@dataclass(frozen=True)
class Roles:
    groups: tuple[str, ...]
    time: str | None
    censoring: Censoring | None
    amounts: dict[Role, Input]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        groups: Grouping,
        time: Timing,
        censor: Censor,
        event: Hashable,
        **amounts: Hashable,
    ) -> Roles:
        outcome = {"censor": censor, "event": event, **amounts}
        given = [role for role, name in outcome.items() if name is not None and role != "weights"]
        if len(given) > 1:
            raise InputError(
                f"{given[0]}= and {given[1]}= describe different kinds of target. Give only one."
            )
        censoring = Censoring.of(censor, frame)
        if event is not None:
            censoring = Censoring(column=_column("event", event, frame), marks_events=True)
        listed = groups if isinstance(groups, list | tuple) else [groups]
        if len(listed) > frame.shape[1]:
            raise InputError(
                "groups must name one column or several. Put the groups' labels in a column."
            )
        named = [
            _column("groups", own, frame) for own in listed if own is not None and own is not False
        ]
        columns: dict[Any, Input] = {
            role: Input(_column(role, name, frame), "number")
            for role, name in amounts.items()
            if name is not None
        }
        clock = None if time is None or time is False else _column("time", time, frame)
        return cls(tuple(dict.fromkeys(named)), clock, censoring, columns)

    @property
    def taken(self) -> list[tuple[str, str]]:
        """The columns that cannot be inputs, each after its job."""
        taken = [("groups column", name) for name in self.groups]
        if (rule := self.censoring) and rule.column:
            taken.append((f"{'event' if rule.marks_events else 'censor'} column", rule.column))
        return taken + [(f"{role} column", own.name) for role, own in self.amounts.items()]


def _column(role: str, name: object, frame: pd.DataFrame) -> str:
    if not isinstance(name, Hashable):
        raise InputError(f"{role} must be the name of a column. Put its values in a column.")
    if str(name) not in frame.columns:
        raise unknown(f"{role} column", name, frame.columns)
    return str(name)
