"""From the user's table and arguments to a `Table`. Whatever is left out is named in its notes."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from . import vetting
from .columns import Input, tidy
from .errors import InputError, unknown
from .formula import Formula, transformed
from .frames import Data, as_frame, with_target
from .groups import batches, repeats, without_copies
from .missing_codes import blanked, code_notes, codes_in
from .scale import Scale
from .table import Table
from .target import Censor, Censoring, target_column

MIN_ROWS = 10

# The name of a column of batches; None to look for repeated inputs; False for independent rows.
type Grouping = Hashable | Literal[False] | None


def prepare(
    data: Data,
    target: Hashable | Data = None,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    censor: Censor = None,
    formula: str | None = None,
    missing: Iterable[float] | None = None,
) -> Table:
    if formula is None and target is None:
        raise InputError("Name the column to explain, as target, or give a formula.")
    if formula is not None and (target is not None or inputs is not None):
        raise InputError("A formula names the target and the inputs, so give neither beside it.")
    frame, target = with_target(data, target) if formula is None else (as_frame(data), "")
    columns = [name for name in frame.columns if name not in (str(groups), str(censor))]
    parsed = None if formula is None else Formula.of(formula, columns)
    if parsed:
        target, inputs = parsed.target, parsed.inputs
    if inputs is not None:
        inputs = [inputs] if isinstance(inputs, str) else [str(name) for name in inputs]
        named, transforms = {target, *inputs}, " ".join(parsed.transforms if parsed else ())
        columns = [name for name in columns if name in named or name in transforms]

    # A target that is censored at a limit piles up there, and that is no code.
    is_bounded = missing is None and isinstance(censor, tuple | list)
    codes = codes_in(
        frame, [name for name in columns if not (is_bounded and name == target)], missing
    )
    notes = code_notes(frame, codes) if missing is None else []
    frame = blanked(frame, codes)
    if parsed:
        frame = frame.assign(**{name: transformed(name, frame) for name in parsed.transforms})
    table = _prepare(frame, target, inputs, groups, censor)
    table = replace(table, missing_codes=codes, notes=(*notes, *table.notes))
    return _with_formula(table, parsed) if parsed else table


def _with_formula(table: Table, parsed: Formula) -> Table:
    def marked(column: Input) -> Input:
        return replace(column, is_transform=column.name in parsed.transforms)

    kept = [term for term in parsed.interactions if set(term) <= set(table.names)]
    columns = tuple(map(marked, table.inputs))
    return replace(table, inputs=columns, outcome=marked(table.outcome), interactions=tuple(kept))


def prepare_inputs(data: Data, unit: float) -> Table:
    """A table with no target, for a function of about this size. Every row is kept."""
    frame = as_frame(data)
    if len(frame) < MIN_ROWS:
        raise InputError(f"A block needs at least {MIN_ROWS} rows; got {len(frame)}.")
    columns, values, notes = _encoded_inputs(frame, list(frame.columns), "f", asked_for=True)
    scale, zeros = Scale("identity", 0.0, unit), np.zeros(len(frame))
    return Table(
        columns, values, Input("f", "number"), zeros, frame.index, tuple(notes), given_scale=scale
    )


def _prepare(
    frame: pd.DataFrame,
    target: str,
    inputs: Iterable[Hashable] | None,
    groups: Grouping,
    censor: Censor,
) -> Table:
    censoring, notes = Censoring.of(censor, frame), list(frame.attrs.get("notes", ()))
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    batch = None if groups is None or groups is False else str(groups)
    if not isinstance(groups, Hashable):
        raise InputError("groups must be the name of one column. Put the batches' labels in one.")
    if batch is not None and batch not in frame.columns:
        raise unknown("groups column", groups, frame.columns)
    roles = {
        "target": target,
        "groups column": batch,
        "censor column": censoring.column if censoring else None,
    }
    names = _input_names(frame, roles, inputs)

    if inputs is None and len(frame) >= MIN_ROWS:
        counters = [name for name in names if vetting.counts_the_rows(name, frame[name])]
        if len(counters) < len(names):
            notes += [f"Left out {name}, which only numbers the rows." for name in counters]
            names = [name for name in names if name not in counters]

    frame, unlabelled = _labelled_rows(frame, target)
    outcome = target_column(target, frame[target])
    encoded_target = outcome.encode(frame[target])
    if vetting.is_constant(encoded_target):
        raise InputError(f"The target {target!r} is constant, so there is nothing to explain.")
    kept, values, remarks = _encoded_inputs(frame, names, target, asked_for=inputs is not None)
    notes += [*vetting.leakage_notes(kept, values, outcome, encoded_target), *unlabelled, *remarks]
    if groups is not False:
        labels = [] if batch is None else [batches(batch, frame[batch]).codes]
        rows = without_copies(np.column_stack([values, *labels]), encoded_target)
        if copies := len(frame) - len(rows):
            notes.append(
                f"Grouped repeated rows: {copies} exact copies of others are no new evidence, so each "
                "row counts once."
            )
            frame, values, encoded_target = frame.iloc[rows], values[rows], encoded_target[rows]
    table = Table(kept, values, outcome, encoded_target, frame.index, tuple(notes))
    if batch is not None:
        table = replace(table, groups=batches(batch, frame[batch]))
    elif groups is None:
        table = replace(table, groups=repeats(table.inputs, values))
    return _censored(table, frame, censoring) if censoring else table


def _labelled_rows(frame: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[str]]:
    labelled, notes = tidy(frame[target]).notna().to_numpy(), []
    if len(frame) and not labelled.any():
        raise InputError(f"The target {target!r} is missing in every row. Choose another column.")
    if not labelled.all():
        notes.append(f"Left out {(~labelled).sum()} of {len(frame)} rows, which have no {target}.")
        frame = frame[labelled]
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows with a target; got {len(frame)}.")
    return frame, notes


def _encoded_inputs(
    frame: pd.DataFrame, names: list[str], target: str, asked_for: bool
) -> tuple[tuple[Input, ...], np.ndarray, list[str]]:
    kept, notes = {}, []
    for name in names:
        column = Input.of(name, frame[name])
        values = column.encode(frame[name])
        if reason := vetting.reason_to_drop(column, frame[name], values, asked_for):
            notes.append(f"Left out {name}, which {reason}.")
        else:
            kept[column] = values
            notes += vetting.remarks(column, values)
    if not kept:
        raise InputError(" ".join([f"No input is left to explain {target!r}.", *notes]))
    return tuple(kept), np.column_stack(list(kept.values())), notes


def _censored(table: Table, frame: pd.DataFrame, censoring: Censoring) -> Table:
    censored = censoring.indicators(frame, table.target)
    if (count := np.count_nonzero(censored)) > table.rows - MIN_ROWS // 2:
        raise InputError(
            f"{count} of the {table.rows} targets are censored, which leaves too few measured ones. "
            "A flag is True where the value is only a bound."
        )
    note = (
        f"{count} of the {table.rows} targets are censored. Results are for the uncensored target."
    )
    return replace(
        table, censoring=censoring, censored=censored if count else None, notes=(*table.notes, note)
    )


def _input_names(
    frame: pd.DataFrame, roles: dict[str, str | None], inputs: Iterable[Hashable] | None
) -> list[str]:
    """`roles` are the columns that have another job."""
    taken = [name for name in roles.values() if name is not None]
    if len(set(taken)) < len(taken):
        raise InputError("The target, the groups and the censor flags must be different columns.")
    if inputs is None:
        return [name for name in frame.columns if name not in taken]
    asked = list(map(str, inputs))
    for name in asked:
        if name not in frame.columns:
            raise unknown("input column", name, frame.columns)
    for role, other in roles.items():
        if other in asked:
            raise InputError(
                f"The {role} {other!r} cannot be an input too. Take it out of the inputs."
            )
    return [name for name in frame.columns if name in asked]
