"""A formula, parsed by Formulaic: the target, the inputs and their transforms, and the interactions.

A saved fit keeps its transforms as text. So they are worked out here, from a short list of operations,
and never run as Python.
"""

import ast
import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from .columns import Input, numbers, tidy
from .errors import InputError, unknown

_FUNCTIONS: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
    },
    "I": lambda values: values,
}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}

_MOST_TERMS = 12_000
_RANDOM = re.compile(r"\+?\s*\(((?:[^()|]|\([^()|]*\))*)\|\|?([^()|]*)\)")
_BRACKETED = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
_OFFSET = re.compile(rf"\+?\s*\boffset\(({_BRACKETED})\)")


def term_label(term: Sequence[str], names: Collection[str]) -> str:
    """A column that is itself named like an interaction of others is in backticks, as in a formula."""
    return ":".join(
        f"`{name}`" if ":" in name and all(part in names for part in name.split(":")) else name
        for name in term
    )


def random_terms(text: str) -> tuple[str, list[str], list[tuple[str, str]]]:
    """A formula without terms such as (x | subject); their groups; and their slopes, as (groups, input)."""

    def names(part: str, between: str) -> list[str]:
        found = re.findall(rf"`[^`]*`|[^{between}`\s][^{between}`]*", part)
        return [name.strip().strip("`") for name in found]

    groups, slopes = [], []
    for inputs, by in _RANDOM.findall(text):
        groups += (columns := names(by, "/:"))
        slopes += [
            (own, name) for own in columns for name in names(inputs, "+") if name not in ("0", "1")
        ]
    return _RANDOM.sub("", text), groups, slopes


def offset_term(text: str, frame: pd.DataFrame) -> tuple[str, Input | None]:
    """A formula without its offset(...), and the exposure whose logarithm that is."""
    if not (found := _OFFSET.findall(text)):
        return text, None
    if len(found) > 1:
        raise InputError("A formula can have one offset. Multiply the exposures inside it.")
    logged = re.fullmatch(rf"(?:np\.)?log\(({_BRACKETED})\)", inside := found[0].strip())
    name = logged[1].strip() if logged else f"exp({inside})"
    is_column = name.strip("`") in frame.columns
    exposure = Input(name.strip("`") if is_column else name, "number", is_transform=not is_column)
    return _OFFSET.sub("", text), exposure


@dataclass(frozen=True)
class Formula:
    target: str
    inputs: tuple[str, ...]
    interactions: tuple[tuple[str, ...], ...]
    transforms: tuple[str, ...]  # those of the target and the inputs that are not columns

    @classmethod
    def of(cls, text: str, columns: list[str]) -> Formula:
        """A dot stands for the `columns` that the target does not use."""
        import formulaic

        example = (
            "Write one such as 'y ~ a * b + log(c)', with backticks round a name that has spaces."
        )
        _check_expansion(str(text), len(columns))
        try:
            context = {"__formulaic_variables_available__": columns}
            parsed: Any = formulaic.Formula.from_spec(str(text), context=context)
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"Cannot read the formula: {cause}. {example}") from None
        censored = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if not all(isinstance(side, formulaic.SimpleFormula) for side in censored):
            raise InputError(f"The formula needs one target, a ~, and the inputs. {example}")
        left, right = (
            [[f for f in term.factors if f.eval_method.value != "literal"] for term in side or ()]
            for side in censored
        )
        if [len(term) for term in left] != [1]:
            raise InputError(f"The formula must have one target. {example}")
        factors = [factor for term in left + right for factor in term]
        return cls(
            left[0][0].expr,
            tuple(dict.fromkeys(factor.expr for factor in factors[1:])),
            tuple(tuple(factor.expr for factor in term) for term in right if len(term) > 1),
            tuple({f.expr: None for f in factors if f.eval_method.value == "python"}),
        )


def _check_expansion(text: str, columns: int) -> None:
    """Before Formulaic lists the terms, since each factor of a product doubles them."""
    plain = re.sub(r"`[^`]*`", "x", text.partition("~")[2])
    plain = re.sub(rf"\w[\w.]*\({_BRACKETED}\)|\{{[^}}]*\}}", "x", plain)
    tokens = re.findall(r"\*\*|[-+*/:^()]|[^-+*/:^()\s]+", plain)[::-1]

    def factor() -> int:
        token = tokens.pop() if tokens else ""
        count = total() if token == "(" else columns if token == "." else 1
        while tokens[-1:] in (["**"], ["^"]) and len(tokens) > 1 and tokens[-2].isdecimal():
            power = int(tokens[-2])
            count = sum(comb(count, size) for size in range(1, min(power, count, 30) + 1))
            del tokens[-2:]
        return count

    def total() -> int:
        done, count = 0, factor()
        while tokens and (token := tokens.pop()) != ")":
            other = factor()
            if token in "+-":
                done, count = done + count, other
            else:
                count = count * other + (count + other) * (token != ":")
        return done + count

    if (terms := total()) > _MOST_TERMS:
        raise InputError(
            f"The formula expands to about {terms:,} terms, and the limit is {_MOST_TERMS:,}. Limit "
            "the order of its interactions, as in (a + b + c + d)**2."
        )


def transformed(expression: str, frame: pd.DataFrame) -> pd.Series:
    """Such as log(weight), I(a / b) or C(origin), at each row."""
    from formulaic.utils.code import sanitize_variable_names

    aliases: dict[str, str] = {}
    used = []

    def cells(node: ast.Name) -> pd.Series:
        if (name := aliases.get(node.id, node.id)) not in frame.columns:
            raise unknown("column", name, frame.columns)
        return tidy(frame[name]).rename(name)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Name():
                own, values = cells(node), np.full(len(frame), np.nan)
                used.append(present := own.notna().to_numpy())
                values[present] = numbers(str(own.name), own[present])
                return values
            case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
                return _OPERATORS[type(operation)](value(left), value(right))
            case ast.UnaryOp(operation, operand) if type(operation) in _OPERATORS:
                return _OPERATORS[type(operation)](value(operand))
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [argument], []) if (
                name in _FUNCTIONS
            ):
                return _FUNCTIONS[name](value(argument))
        raise InputError(
            f"A formula cannot work out {expression!r}. It has arithmetic, C() and "
            f"{', '.join(_FUNCTIONS)}; each input is already a spline. For more, add a column."
        )

    tree = ast.parse(sanitize_variable_names(expression, {}, aliases), mode="eval").body
    match tree:
        case ast.Call(ast.Name("C"), [ast.Name() as column], []):
            return cells(column).astype("category")
    with np.errstate(all="ignore"):
        result = pd.Series(value(tree), frame.index)
    if (undefined := ~np.isfinite(result.to_numpy()) & np.all(used, axis=0)).any():
        raise InputError(
            f"{expression} has no finite value in row {frame.index[undefined][0]}. Correct that row, or "
            "choose another transform."
        )
    return result
