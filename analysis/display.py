"""A result at a glance, as text and as HTML."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from ..tables.formula import term_label

_MOST_ROWS = 15
_LIKELY = 0.5
_FORMATS = {
    "finding": "{}",
    "prob": "{:.2f}",
    "ess_bulk": "{:.0f}",
    "rank_lower": "{:d}",
    "rank_upper": "{:d}",
}

# A title, and a table of text.
type Section = tuple[str, pd.DataFrame]


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a column name cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """A relevance table as text, with the digits that are worth reading."""
    cells = {name: table[name].map(_FORMATS.get(name, "{:z.3f}").format) for name in table.columns}
    shown = pd.DataFrame(cells).replace("nan", "").rename(index=printable)
    return shown.rename_axis(index=None).set_axis(table.columns, axis=1)


def ranking_sections(inputs: pd.DataFrame, terms: pd.DataFrame | None) -> list[Section]:
    cut = f", the first {_MOST_ROWS} of {len(inputs)}" if len(inputs) > _MOST_ROWS else ""
    sections = [(f"Share of the variance by input{cut}, with 89% intervals", inputs)]
    if terms is not None:
        main = [term_label([name], inputs.index) for name in inputs.index]
        interactions = terms.drop(main, errors="ignore")
        if len(likely := interactions[interactions["prob"] > _LIKELY]):
            sections.append(("Interactions that are more likely than not", likely))
    columns = ["mean", "lower", "upper", "prob", "rank_lower", "rank_upper", "finding"]
    return [(title, rounded(table.filter(columns).head(_MOST_ROWS))) for title, table in sections]


@dataclass(frozen=True, eq=False)
class Page:
    heading: str
    verdict: str
    ok: bool
    sections: list[Section]
    notes: list[str]

    def text(self) -> str:
        blocks = [f"{fill(printable(self.heading), 100)}\n{fill(printable(self.verdict), 100)}"]
        blocks += [f"{title}\n{table.to_string()}" for title, table in self._tables()]
        if self.notes:
            blocks.append("\n".join(fill(f"Note: {printable(note)}", 100) for note in self.notes))
        return "\n\n".join(blocks)

    def html(self) -> str:
        style = "" if self.ok else ' style="border-left:4px solid #d55e00;padding:4px 8px"'
        parts = [
            f"<p><strong>{escape(self.heading)}</strong></p>",
            f"<p{style}>{escape(self.verdict)}</p>",
            *(f"<p>{title}</p>{table.to_html(border=0)}" for title, table in self._tables()),
            *(f"<p>Note: {escape(note)}</p>" for note in self.notes),
        ]
        # The classes keep a notebook from typesetting a name such as $x_1$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _tables(self) -> list[Section]:
        return [
            (title, table.rename(index=printable, columns=printable).rename_axis(index=None))
            for title, table in self.sections
            if len(table)
        ]


class Display(ABC):
    """What shows itself as a page, at a prompt and in a notebook."""

    @abstractmethod
    def page(self) -> Page: ...

    def __repr__(self) -> str:
        return self.page().text()

    def _repr_html_(self) -> str:
        return self.page().html()
