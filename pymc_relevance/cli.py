"""The `pymc-relevance` command. It imports the rest late, so that --help answers at once."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper
from typing import TYPE_CHECKING, NoReturn

import pymc_relevance as pmr

if TYPE_CHECKING:
    import pandas as pd

_MODELS = {
    "sparse-anova": "SparseAnova",
    "ard-network": "ArdNetwork",
    "ard-gaussian-process": "ArdGaussianProcess",
    "relevance-vector-machine": "RelevanceVectorMachine",
    "support-vector-regression": "SupportVectorRegression",
    "supanova": "Supanova",
    "basis-search": "BasisSearch",
}
_EXAMPLES = """examples:
  pymc-relevance rank --example auto-mpg
  pymc-relevance rank cars.csv --target mpg --by term
  pymc-relevance rank cars.csv --target mpg --inputs weight year --format json --seed 1
"""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-relevance: {' '.join(message.split())}\n")


def _parser() -> _Parser:
    layout = {"epilog": _EXAMPLES, "formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(prog="pymc-relevance", description=str(pmr.__doc__).split("\n")[0], **layout)  # type: ignore[arg-type]
    commands = parser.add_subparsers(dest="command", required=True)
    purpose = "rank inputs or terms by their share of the target's variance"
    rank = commands.add_parser("rank", help=purpose, description=purpose, **layout)  # type: ignore[arg-type]
    source = rank.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", help="a CSV file with a header row")
    source.add_argument(
        "--example", metavar="NAME", help="auto-mpg, bishop, boston, concrete or friedman"
    )
    rank.add_argument("--target", metavar="COL", help="the column to explain")
    rank.add_argument(
        "--inputs", nargs="+", metavar="COL", help="the columns to use (default: the rest)"
    )
    rank.add_argument("--by", choices=["input", "term"], default="input", help="default: input")
    rank.add_argument(
        "--format", choices=["table", "csv", "json"], default="table", help="default: table"
    )
    rank.add_argument(
        "--model", default="sparse-anova", help=f"{', '.join(_MODELS)} (default: sparse-anova)"
    )
    rank.add_argument("--method", help="how to infer it (default: the model's own)")
    rank.add_argument(
        "--draws", type=int, help="draws a chain (default: 1000, worked on until converged)"
    )
    rank.add_argument("--seed", type=int, help="makes the result repeatable")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.file is not None and options.target is None:
        parser.error("Name the column to explain, with --target.")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell
    try:
        _rank(options)
    except pmr.InputError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _rank(options: argparse.Namespace) -> None:
    from .analysis.display import printable

    fit = _fit(options)
    ok = fit.diagnostics().ok
    for note in fit.notes + ([fit.diagnostics().verdict] if ok else []):
        print(printable(note), file=sys.stderr)
    print(_formatted(fit.relevance(by=options.by), options.format, fit.diagnostics()))


def _fit(options: argparse.Namespace) -> "pmr.Fit":
    from .tables.errors import unknown

    by_class = {name: name for name in _MODELS.values()}
    if (model := {**_MODELS, **by_class}.get(options.model)) is None:
        raise unknown("model", options.model, _MODELS)
    data = (
        pmr.read_table(options.file)
        if options.example is None
        else pmr.load_example(options.example)
    )
    # The verdict is among the notes, so the warning would repeat it.
    with warnings.catch_warnings(action="ignore", category=pmr.ConvergenceWarning):
        return pmr.fit(
            data,
            target=data.columns[-1] if options.target is None else options.target,
            inputs=options.inputs,
            model=getattr(pmr, model)(),
            method=options.method,
            draws=options.draws,
            random_seed=options.seed,
            progressbar=sys.stderr.isatty(),
        )


def _formatted(table: "pd.DataFrame", form: str, checks: "pmr.Diagnostics") -> str:
    from .analysis.display import rounded

    if form == "table":
        return rounded(table).to_string()
    rows = table.assign(converged=checks.ok, approximate=checks.approximate).reset_index()
    if form == "json":
        return rows.to_json(orient="records", indent=2)
    # A spreadsheet would run a name such as =SUM(A1). The apostrophe keeps it text.
    rows["name"] = [
        f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in rows["name"]
    ]
    return rows.to_csv(index=False, lineterminator="\n").rstrip("\n")
