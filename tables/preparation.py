"""From the user's table and arguments to a `Table`. Whatever is left out is named in its notes."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from . import vetting
from .amounts import Amounts
from .columns import Input, tidy
from .errors import InputError, unknown
from .formula import Formula, offset_term, random_terms, transformed
from .frames import Data, as_frame, with_target
from .groups import named_groups, repeats, without_copies
from .missing_codes import blanked, code_notes, codes_in
from .roles import Grouping, Roles, Timing
from .scale import Scale
from .table import Table, cells_of, require
from .target import Censor, Censoring, target_column
from .times import likely_times, named_times

MIN_ROWS, MOST_INPUTS = 10, 12_000


def prepare(
    data: Data,
    target: Hashable | Data = None,
    inputs: Iterable[Hashable] | None = None,
    groups: Grouping = None,
    censor: Censor = None,
    formula: str | None = None,
    missing: Iterable[float] | None = None,
    time: Timing = None,
    exposure: Hashable = None,
    trials: Hashable = None,
    weights: Hashable = None,
    event: Hashable = None,
) -> Table:
    if formula is None and target is None:
        raise InputError("Name the column to explain, as target, or give a formula.")
    if formula is not None and (target is not None or inputs is not None):
        raise InputError("A formula names the target and the inputs, so give neither beside it.")
    frame, target = with_target(data, target) if formula is None else (as_frame(data), "")
    reading = dict(frame.attrs.get("reading", {}))
    formula, more, slopes = (None, [], []) if formula is None else random_terms(str(formula))
    formula, offset = (None, None) if formula is None else offset_term(formula, frame)
    if offset is not None:
        if exposure is not None:
            raise InputError("The formula's offset is an exposure, so give no exposure= beside it.")
        frame = frame.assign(**{(exposure := offset.name): cells_of(offset, frame)})
    if more:
        groups = [*(groups if isinstance(groups, list | tuple) else [groups]), *more]
    roles = Roles.of(
        frame, groups, time, censor, event, exposure=exposure, trials=trials, weights=weights
    )
    if offset is not None:
        roles.amounts["exposure"] = offset
    columns = list(frame.columns.drop([name for _, name in roles.taken]))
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
    is_open = bool(roles.groups) or groups is not False
    table = _prepare(frame, target, inputs, roles, is_open, is_open and time is None)
    notes += table.notes
    table = replace(
        table, slopes=tuple(slopes), missing_codes=codes, reading=reading, notes=tuple(notes)
    )
    return _with_formula(table, parsed) if parsed else table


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
    roles: Roles,
    may_repeat: bool,
    may_have_time: bool,
) -> Table:
    notes, clock = list(frame.attrs.get("notes", ())), roles.time
    if target not in frame.columns:
        raise unknown("target column", target, frame.columns)
    if target in (*roles.groups, clock):
        raise InputError(
            f"The target {target!r} cannot be the {'time' if target == clock else 'groups'} too."
        )
    names = _input_names(frame, [("target", target), *roles.taken], inputs)

    if len(names) > MOST_INPUTS:
        raise InputError(
            f"The table has {len(names):,} inputs, and no model takes more than {MOST_INPUTS:,}. "
            "Name fewer in inputs."
        )
    if inputs is None and len(frame) >= MIN_ROWS:
        counters = [name for name in names if vetting.counts_the_rows(name, frame[name])]
        if len(counters) < len(names):
            notes += [f"Left out {name}, which only numbers the rows." for name in counters]
            names = [name for name in names if name not in counters]

    frame, unlabelled = _rows_that_count(frame, target, roles.amounts.get("weights"))
    outcome = target_column(target, frame[target])
    encoded_target = outcome.encode(frame[target])
    if vetting.is_constant(encoded_target):
        raise InputError(f"The target {target!r} is constant, so there is nothing to explain.")
    kept, values, remarks = _encoded_inputs(frame, names, target, asked_for=inputs is not None)
    notes += [*vetting.leakage_notes(kept, values, outcome, encoded_target), *unlabelled, *remarks]
    sizes = {role: Amounts.of(role, own, frame[own.name]) for role, own in roles.amounts.items()}
    if may_repeat:
        labels = [own.codes for own in named_groups(roles.groups, frame)]
        labels += [named_times(clock, frame[clock]).values] if clock else []
        labels += [own.values for own in sizes.values()]
        if roles.censoring:
            labels.append(roles.censoring.indicators(frame, encoded_target))
        rows = without_copies(np.column_stack([values, *labels]), encoded_target)
        if copies := len(frame) - len(rows):
            notes.append(
                f"Grouped repeated rows: {copies} exact copies of others are no new evidence, so each "
                "row counts once."
            )
            frame, values, encoded_target = frame.iloc[rows], values[rows], encoded_target[rows]
            sizes = {role: own.take(rows) for role, own in sizes.items()}
    groupings, times = named_groups(roles.groups, frame), None
    if may_repeat and not groupings and (found := repeats(kept, values)):
        groupings = (found,)
    if clock is not None:
        times = named_times(clock, frame[clock])
    elif may_have_time:
        times = likely_times(kept, values, encoded_target, groupings)
    table = Table(
        kept, values, outcome, encoded_target, frame.index, tuple(notes), groupings, times
    )
    table = replace(
        table,
        denominators=sizes.get("exposure") or sizes.get("trials"),
        weights=sizes.get("weights"),
    )
    if table.weights:
        table = _weighted(table, table.weights.column.name)
    return _censored(table, frame, roles.censoring) if roles.censoring else table


def _rows_that_count(
    frame: pd.DataFrame, target: str, weights: Input | None
) -> tuple[pd.DataFrame, list[str]]:
    labelled, notes = tidy(frame[target]).notna().to_numpy(), []
    if len(frame) and not labelled.any():
        raise InputError(f"The target {target!r} is missing in every row. Choose another column.")
    if not labelled.all():
        notes.append(f"Left out {(~labelled).sum()} of {len(frame)} rows, which have no {target}.")
        frame = frame[labelled]
    if weights and (unweighted := weights.encode(frame[weights.name]) == 0).any():
        notes.append(f"Left out {unweighted.sum()} of {len(frame)} rows, whose weight is zero.")
        frame = frame[~unweighted]
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows with a target; got {len(frame)}.")
    return frame, notes


def _weighted(table: Table, name: str) -> Table:
    if (size := table.effective_rows) < MIN_ROWS:
        raise InputError(
            f"The weights in {name!r} are so uneven that the rows count as only {size:.1f}, and a fit "
            f"needs {MIN_ROWS}. The largest is in row {table.index[int(table.row_weight.argmax())]}."
        )
    note = (
        f"The rows are weighted by {name}, so results are for the population that it describes. They "
        f"are as informative as {size:.0f} equally weighted rows (Kish's effective size)."
    )
    return replace(table, notes=(*table.notes, note))


def _encoded_inputs(
    frame: pd.DataFrame, names: list[str], target: str, asked_for: bool
) -> tuple[tuple[Input, ...], np.ndarray, list[str]]:
    kept, notes = {}, []
    for name in names:
        column = Input.of(name, frame[name]).with_origin(frame[name])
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
            + (
                "An event column is true where the event was seen."
                if censoring.marks_events
                else "A flag is True where the value is only a bound."
            )
        )
    note = (
        f"{count} of the {table.rows} targets are censored. Results are for the uncensored target."
    )
    if censoring.marks_events:
        require(
            table, table.target > 0, "A time to an event must be positive", "Correct or drop it."
        )
        note = f"The event was seen in {table.rows - count} of {table.rows} rows. The rest are censored."
    return replace(
        table, censoring=censoring, censored=censored if count else None, notes=(*table.notes, note)
    )


def _input_names(
    frame: pd.DataFrame, roles: list[tuple[str, str]], inputs: Iterable[Hashable] | None
) -> list[str]:
    """`roles` are the columns that have another job."""
    taken = [name for _, name in roles]
    for (role, name), (other, same) in combinations(roles, 2):
        if name == same:
            raise InputError(
                f"The {role} and the {other} must be different columns, not both {name!r}."
            )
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
