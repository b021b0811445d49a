"""The arguments of the `pymc-relevance` command. The work is imported late, so --help answers at once."""

import argparse
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Any, NoReturn

import pymc_relevance as pmr

MODELS = {
    "sparse-anova": "SparseAnova",
    "ard-network": "ArdNetwork",
    "ard-gaussian-process": "ArdGaussianProcess",
    "relevance-vector-machine": "RelevanceVectorMachine",
    "support-vector-regression": "SupportVectorRegression",
    "supanova": "Supanova",
    "basis-search": "BasisSearch",
}
INTERRUPTED, _PIPE_CLOSED = 130, 141
_EXAMPLES = """examples:
  pymc-relevance report --example auto-mpg --output report.html
  pymc-relevance report cars.csv --target mpg --output cars.html --save cars.nc
  pymc-relevance predict cars.nc new-cars.csv
  pymc-relevance explain cars.nc new-cars.csv
  pymc-relevance rank --example auto-mpg
  pymc-relevance rank cars.csv --target mpg --inputs weight year --by term --format json --seed 1
"""
_LAYOUT: Any = {"epilog": _EXAMPLES, "formatter_class": argparse.RawDescriptionHelpFormatter}
_FILE = (
    "a text table, a workbook, or a Parquet, Feather, Stata, SPSS or SAS file; - is standard input"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pymc-relevance: {' '.join(message.split())}\n")


def _parser() -> _Parser:
    parser = _Parser(prog="pymc-relevance", description=str(pmr.__doc__).split("\n")[0], **_LAYOUT)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, **_LAYOUT)

    report = command("report", "fit a table, and write the answer as one HTML file")
    _add_fitting(report)
    report.add_argument(
        "--output", metavar="FILE", default="report.html", help="default: report.html"
    )
    report.add_argument("--title", help="the report's heading")
    report.add_argument(
        "--label",
        nargs=2,
        metavar=("COL", "TEXT"),
        action="append",
        help="a column's name for the reader; repeat it",
    )
    rank = command("rank", "rank inputs or terms by their share of the target's variance")
    _add_fitting(rank)
    rank.add_argument("--by", choices=["input", "term"], default="input", help="default: input")
    rank.add_argument(
        "--format", choices=["table", "csv", "json"], default="table", help="default: table"
    )
    _add_new_rows(command("predict", "predict the target of new rows from a saved fit"))
    explain = command("explain", "split each new row's prediction among the inputs of a saved fit")
    _add_new_rows(explain)
    explain.add_argument("--latent", action="store_true", help="give the parts on the link's scale")
    return parser


def _add_new_rows(command: argparse.ArgumentParser) -> None:
    command.add_argument("fit", help="a file from --save")
    command.add_argument("file", help=_FILE)
    _add_reading(command)
    command.add_argument(
        "--format", choices=["table", "csv", "json"], default="csv", help="default: csv"
    )


def _add_fitting(command: argparse.ArgumentParser) -> None:
    source, add = command.add_mutually_exclusive_group(required=True), command.add_argument
    source.add_argument("file", nargs="?", help=_FILE)
    source.add_argument(
        "--example", metavar="NAME", help="auto-mpg, bishop, boston, concrete or friedman"
    )
    add("--target", metavar="COL", help="the column to explain")
    add("--formula", help="in place of --target and --inputs, such as 'y ~ a * b + log(c)'")
    add("--inputs", nargs="+", metavar="COL", help="the columns to use (default: the rest)")
    add(
        "--groups",
        metavar="COL",
        action="append",
        help="a column of subjects or batches; repeat it for more",
    )
    add("--time", metavar="COL", help="a column of times, in which the noise is autocorrelated")
    add("--censor", metavar="LOW:HIGH|COL", help="limits such as :50, or a column of flags")
    add("--exposure", metavar="COL", help="what a count is in proportion to")
    add("--trials", metavar="COL", help="the total that successes are out of")
    add("--weights", metavar="COL", help="sampling weights")
    add("--event", metavar="COL", help="for a time: true or 1 where the event was seen")
    add("--levels", nargs="+", metavar="LABEL", help="an ordinal target's labels, lowest first")
    add("--model", default="sparse-anova", help=f"{', '.join(MODELS)} (default: sparse-anova)")
    add("--likelihood", help="such as normal, student-t or poisson (default: from the data)")
    add("--method", help="how to infer it (default: the model's own)")
    add("--draws", type=int, help="draws a chain (default: 1000, worked on until converged)")
    add("--seed", type=int, help="makes the result repeatable")
    add("--save", metavar="FILE", help="keep the fit, for predict or pmr.load")
    _add_reading(command)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("if the file is ambiguous").add_argument
    add("--sheet", help="the workbook's sheet that has the table")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--skip", type=int, metavar="LINES", help="the number of lines before the header")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1250")
    add("--missing", nargs="*", metavar="CELL", help="what means missing, such as -999 or unknown")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    is_fitting = "fit" not in options
    if is_fitting and options.file is not None and options.target is options.formula is None:
        parser.error("Name the column to explain, with --target.")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell
    try:
        from . import commands

        fit = getattr(commands, options.command)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # such as by head, which has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except pmr.InputError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    return INTERRUPTED if is_fitting and "interrupted" in fit.idata.attrs else 0
