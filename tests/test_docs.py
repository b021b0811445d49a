import re
from functools import partial
from pathlib import Path

import pytest
from pymc_relevance.inference.methods import METHODS
from pymc_relevance.inference.selection.select import select_subset
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr

ROOT = Path(__file__).parent.parent
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if CODE.search(page.read_text("utf-8"))
]


@pytest.mark.filterwarnings(
    "ignore:Estimated shape parameter of Pareto",
    "ignore::RuntimeWarning:arviz_stats",
    "ignore::pymc_relevance.ConvergenceWarning",
)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pmr, "fit", partial(pmr.fit, draws=100, tune=60, chains=2))
    exec("\n".join(CODE.findall(page.read_text("utf-8"))), {})


def test_the_table_of_methods_is_what_the_methods_say(small):
    text = (ROOT / "docs/methods.md").read_text("utf-8")
    assert "| Model | " + " | ".join(f"`{name}`" for name in METHODS) in text
    rows = re.findall(r"^\| `([A-Z]\w+)` \|(.*)\|$", text, re.MULTILINE)
    assert {name for name, _ in rows} == {
        name for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")
    }
    table = prepare(small, "y")
    for name, cells in rows:
        model = select_subset(getattr(pmr, name)(), table)[0]
        problem = model.problem(table)
        expected = [
            "default" if key == model.default_method else "yes" * method.supports(problem)
            for key, method in METHODS.items()
        ]
        assert [cell.strip() for cell in cells.split("|")] == expected
