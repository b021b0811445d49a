"""A sheet of a workbook as rows of cells."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, listing, unknown
from .source import Rows

_SAMPLE_ROWS, _LEAST_ROWS = 1000, 10


class Sheet:
    separator = ""

    def __init__(self, file: Path, sheet: str | None, skip: int, usual: str | None) -> None:
        with (
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # Calamine's
            pd.ExcelFile(file, engine="calamine") as opened,
        ):
            sheets = pd.read_excel(opened, None, header=None, dtype=object, na_filter=False)
            sheet = _chosen(file, usual if sheet is None and usual in sheets else sheet, sheets)
            book: Any = opened.book
            merged = book.get_sheet_by_name(sheet).merged_cell_ranges or ()
        cells: Any = sheets[sheet].fillna("")
        for (top, left), (bottom, right) in merged:
            if top < len(cells) and left < cells.shape[1]:
                # A title across the table stays one cell. Any other merged cell holds throughout.
                is_alone = (cells.iloc[top] != "").sum() == 1
                stop = left + 1 if is_alone and right > left else right + 1
                cells.iloc[top : bottom + 1, left:stop] = cells.iat[top, left]
        cells = cells.set_axis(cells.index + 1).iloc[skip:]
        used = cells.loc[:, (cells != "").any()]
        self._cells = used.set_axis(range(used.shape[1]), axis=1)
        first = self.written(self._cells.index[:_SAMPLE_ROWS])
        self.head = {line: row for line, row in first.items() if "".join(row).strip()}

    def written(self, lines: Collection[int]) -> Rows:
        rows = self._cells.loc[list(lines)].to_numpy().tolist()
        return {line: list(map(str, row)) for line, row in zip(lines, rows, strict=True)}

    def short(self, lines: Collection[int], width: int) -> list[int]:
        return []

    def body(self, start: int, missing: Collection[str], as_text: bool) -> pd.DataFrame:
        cells = self._cells.loc[start:]
        return cells.mask(cells.isin(list(missing))).infer_objects()


def _chosen(file: Path, sheet: str | None, sheets: dict[Any, pd.DataFrame]) -> str:
    if sheet is not None:
        if sheet not in sheets:
            raise unknown("sheet", sheet, sheets)
        return sheet
    sizes = {name: ((cells != "").sum(axis=1) > 1).sum() for name, cells in sheets.items()}
    least = min(max(sizes.values()), _LEAST_ROWS)
    tables = [name for name, size in sizes.items() if size >= least]
    if len(tables) > 1 and least:
        raise InputError(
            f"{file.name} has tables on the sheets {listing(tables)}. Name one, with read_table's "
            "sheet or with --sheet."
        )
    return tables[0]
