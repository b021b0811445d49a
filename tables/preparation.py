"""From the user's table and arguments to a `Table`. Whatever is left out is named in its notes."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from . import vetting
from .columns import Input, tidy
from .errors import InputError, unknown
from .formula import Formula, random_terms, transformed
from .frames import Data, as_frame, with_target
from .groups import named_groups, repeats, without_copies
from .missing_codes import blanked, code_notes, codes_in
from .scale import Scale
from .table import Table
from .target import Censor, Censoring, target_column
from .times import likely_times, named_times

MIN_ROWS = 10

# The names of columns; None to look for what they would name; False for independent rows.
type Grouping = Hashable | list[Hashable] | Literal[False] | None
type Timing = Hashable | Literal[False] | None


def prepare(
    data: Data,
    target: Hashable | Data = None,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    censor: Censor = None,
    formula: str | None = None,
    missing: Iterable[float] | None = None,
    time: Timing = None,
) -> Table:
    if formula is None and target is None:
        raise InputError("Name the column to explain, as target, or give a formula.")
    if formula is not None and (target is not None or inputs is not None):
        raise InputError("A formula names the target and the inputs, so give neither beside it.")
    frame, target = with_target(data, target) if formula is None else (as_frame(data), "")
    batches = _group_names(groups, frame)
    slopes: list[tuple[str, str]] = []
    if formula is not None:
        formula, more, slopes = random_terms(str(formula))
        batches = _group_names([*batches, *more], frame)
    columns = [name for name in frame.columns if name not in (*batches, str(censor))]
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
    table = _prepare(frame, target, inputs, batches or groups is not False, censor, time)
    table = replace(table, slopes=tuple(slopes), missing_codes=codes, notes=(*notes, *table.notes))
    return _with_formula(table, parsed) if parsed else table


def _group_names(groups: Grouping, frame: pd.DataFrame) -> list[str]:
    if groups is None or groups is False:
        return []
    listed = groups if isinstance(groups, list | tuple) else [groups]
    if not all(isinstance(name, Hashable) for name in listed) or len(listed) > frame.shape[1]:
        raise InputError(
            "groups must name one column or several. Put the groups' labels in a column."
        )
    for name in listed:
        if str(name) not in frame.columns:
            raise unknown("groups column", name, frame.columns)
    return list(dict.fromkeys(map(str, listed)))


def _with_formula(table: Table, parsed: Formula) -> Table:
    def marked(column: Input) -> Input:
        return replace(column, is_transform=column.name in parsed.transforms)

    kept = [term for term in parsed.interactions if set(term) <= set(table.names)]
    columns = tuple(map(marked, table.inputs))
    if table.time and table.time.column:
        table = replace(table, time=replace(table.time, column=marked(table.time.column)))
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
    groups: list[str] | bool,
    censor: Censor,
    time: Timing,
) -> Table:
    """`groups` names columns, or says whether to look for dependent rows."""
    censoring, notes = Censoring.of(censor, frame), list(frame.attrs.get("notes", ()))
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    batches = groups if isinstance(groups, list) else []
    clock = None if time is None or time is False else str(time)
    if not isinstance(time, Hashable):
        raise InputError("time must be the name of one column. Put the times in one.")
    if clock is not None and clock not in frame.columns:
        raise unknown("time column", time, frame.columns)
    if target in (*batches, clock):
        raise InputError(
            f"The target {target!r} cannot be the {'time' if target == clock else 'groups'} too."
        )
    roles = [("target", target), *(("groups column", name) for name in batches)]
    roles += [("censor column", censoring.column)] if censoring and censoring.column else []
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
    if groups:
        labels = [own.codes for own in named_groups(batches, frame)]
        labels += [named_times(clock, frame[clock]).values] if clock else []
        rows = without_copies(np.column_stack([values, *labels]), encoded_target)
        if copies := len(frame) - len(rows):
            notes.append(
                f"Grouped repeated rows: {copies} exact copies of others are no new evidence, so each "
                "row counts once."
            )
            frame, values, encoded_target = frame.iloc[rows], values[rows], encoded_target[rows]
    groupings, times = named_groups(batches, frame), None
    if groups is True and (found := repeats(kept, values)):
        groupings = (found,)
    if clock is not None:
        times = named_times(clock, frame[clock])
    elif groups and time is None:
        times = likely_times(kept, values, encoded_target, groupings)
    table = Table(
        kept, values, outcome, encoded_target, frame.index, tuple(notes), groupings, times
    )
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
    frame: pd.DataFrame, roles: list[tuple[str, str]], inputs: Iterable[Hashable] | None
) -> list[str]:
    """`roles` are the columns that have another job."""
    taken = [name for _, name in roles]
    if len(set(taken)) < len(taken):
        raise InputError("The target, the groups and the censor flags must be different columns.")
    if inputs is None:
        return [name for name in frame.columns if name not in taken]
    asked = list(map(str, inputs))
    for name in asked:
        if name not in frame.columns:
            raise unknown("input column", name, frame.columns)
    for role, other in roles:
        if other in asked:
            raise InputError(
                f"The {role} {other!r} cannot be an input too. Take it out of the inputs."
            )
    return [name for name in frame.columns if name in asked]
