"""What each command does. Results go to standard output, and all else to standard error."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_relevance as pmr

from .analysis.display import printable, rounded
from .analysis.pipeline import fit_quietly
from .analysis.storage.files import check_writable
from .cli import MODELS
from .tables.columns import UNSEEN, Input
from .tables.errors import unknown
from .tables.target import Censor

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def rank(options: Namespace) -> pmr.Fit:
    with _saved(_fit(options), options.save) as fit:
        table, form = fit.relevance(by=options.by), options.format
        print(rounded(table).to_string() if form == "table" else _rows(table, form, fit))
    return fit


def report(options: Namespace) -> pmr.Fit:
    with _saved(_fit(options, options.output), options.save) as fit:
        try:
            fit.report(options.output, title=options.title, labels=dict(options.label or ()))
        except pmr.InputError:
            print(rounded(fit.relevance()).to_string())
            raise
        print(options.output)
    return fit


@contextmanager
def _saved(fit: pmr.Fit, path: str | None) -> Iterator[pmr.Fit]:
    """A failure to show the fit does not lose the save, nor a failure to save it the result."""
    try:
        yield fit
    finally:
        if path is not None:
            fit.save(path)


def predict(options: Namespace) -> pmr.Fit:
    fit = pmr.load(options.fit)
    rows = _read(options, fit)
    table = fit.predict(rows).assign(outside=fit.outside(rows).to_numpy()).rename_axis("line")
    unknown_cells = fit.table.unknown(fit.table.encode(rows)).sum(axis=0)
    for name, count in zip(fit.table.names, unknown_cells, strict=True):
        if count:
            _tell(
                f"{name} has a new level or a missing value in {count} rows, so their intervals are wider."
            )
    if count := table["outside"].sum():
        _tell(
            f"{count} of the {len(table)} rows lie outside the data, and the column 'outside' marks them."
        )
    return _printed(table, options.format, fit)


def explain(options: Namespace) -> pmr.Fit:
    fit = pmr.load(options.fit)
    table = fit.explain(_read(options, fit), latent=options.latent).rename_axis(["line", "name"])
    if options.format == "table":
        table = table.rename(index=printable, level="name")
    return _printed(table, options.format, fit)


def _printed(table: pd.DataFrame, form: str, fit: pmr.Fit) -> pmr.Fit:
    if not fit.diagnostics().ok:
        _tell(fit.diagnostics().verdict)
    print(table.to_string() if form == "table" else _rows(table, form, fit))
    return fit


def _fit(options: Namespace, output: str | None = None) -> pmr.Fit:
    if (model := (MODELS | {name: name for name in MODELS.values()}).get(options.model)) is None:
        raise unknown("model", options.model, MODELS)
    _check_paths(options.file, [path for path in (output, options.save) if path is not None])
    data = _read(options) if options.example is None else pmr.load_example(options.example)
    target = data.columns[-1] if options.target is options.formula is None else options.target
    fit = fit_quietly(
        _ordered(data, target, options.levels) if options.levels else data,
        target=target,
        formula=options.formula,
        inputs=options.inputs,
        groups=options.groups,
        time=options.time,
        censor=_censor(options.censor, data),
        missing=_codes(options.missing),
        exposure=options.exposure,
        trials=options.trials,
        weights=options.weights,
        event=options.event,
        model=getattr(pmr, model)(likelihood=options.likelihood),
        method=options.method,
        draws=options.draws,
        random_seed=options.seed,
        progressbar=sys.stderr.isatty(),
    )
    for note in fit.notes + ([fit.diagnostics().verdict] if fit.diagnostics().ok else []):
        _tell(note)
    return fit


def _ordered(data: pd.DataFrame, target: str | None, levels: list[str]) -> pd.DataFrame:
    if target is None:
        raise pmr.InputError(
            "--levels orders the labels of --target, so it cannot go with a formula."
        )
    if target not in data.columns:
        raise unknown("target column", target, data.columns)
    levels = list(dict.fromkeys(levels))
    codes = Input(target, "category", tuple(levels)).encode(data[target])
    if (unlisted := codes == UNSEEN).any():
        raise pmr.InputError(
            f"--levels lacks {data[target][unlisted].iloc[0]!r}, which {target!r} holds."
        )
    ordered = pd.Categorical.from_codes(
        np.nan_to_num(codes, nan=-1).astype(int), pd.Index(levels), True
    )
    return data.assign(**{target: ordered})


def _read(options: Namespace, fit: pmr.Fit | None = None) -> pd.DataFrame:
    """With a `fit`, these are new rows for it. Without, the fit to come will give the reader's notes."""
    rows = pmr.read_table(
        options.file,
        sheet=options.sheet,
        header=options.header,
        skip=options.skip,
        encoding=options.encoding,
        decimal=options.decimal,
        dayfirst=None if options.dates is None else options.dates == "day-first",
        missing=options.missing or None,
        like=fit,
    )
    for note in rows.attrs.get("notes", ()) if fit else ():
        _tell(note)
    return rows


def _codes(missing: list[str] | None) -> list[float] | None:
    """The numbers among them. If there are only words, a fit still looks for codes."""
    codes = pd.to_numeric(pd.Series(missing or []), errors="coerce").dropna().tolist()
    return codes if codes or missing == [] else None


def _check_paths(source: str | None, written: list[str]) -> None:
    """Before the fit, which may take minutes."""
    taken = [Path(source).resolve()] if source else []
    for path in written:
        if (place := check_writable(path)) in taken:
            raise pmr.InputError(
                f"Writing {path} would replace another file of this run. Rename it."
            )
        taken.append(place)


def _censor(given: str | None, data: pd.DataFrame) -> Censor:
    if given is None or given in data.columns or ":" not in given:
        return given
    try:
        lower, upper = (float(limit) if limit else None for limit in given.split(":"))
    except ValueError:
        raise pmr.InputError(
            f"--censor takes a column, or limits such as 0:50, not {given!r}."
        ) from None
    return lower, upper


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _rows(table: pd.DataFrame, form: str, fit: pmr.Fit) -> str:
    checks = fit.diagnostics()
    rows = table.assign(converged=checks.ok, approximate=checks.approximate).reset_index()
    if form == "json":
        return rows.to_json(orient="records", indent=2, double_precision=15)
    if (
        "name" in rows
    ):  # a spreadsheet would run a name such as =SUM(A1); the apostrophe keeps it text
        rows["name"] = [
            f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in rows["name"]
        ]
    return rows.to_csv(index=False, lineterminator="\n").rstrip("\n")
