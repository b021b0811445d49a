"""Making the selection that a model needs before it can be inferred."""

from dataclasses import replace

from ...models.core.kernel_expansion import KernelExpansion
from ...models.core.model import Model
from ...models.supanova import Supanova
from ...tables.table import Table
from .kernel_search import select_centres
from .sample import sample_for
from .supanova_stages import select_terms


def select_subset(model: Model, table: Table) -> tuple[Model, list[str]]:
    """The model with its selection made on this table, and a note on what that means."""
    if not isinstance(model, Supanova | KernelExpansion):
        return model, []
    table = model.scaled(table)
    sample = sample_for(table, model.noise(table))
    if isinstance(model, Supanova):
        selection, kind = select_terms(model, table, sample), "terms"
    else:
        selection, kind = select_centres(model, table, sample), "basis functions"
    given = "Intervals of shares and effects take that choice as given."
    note = f"The search kept {len(selection.kept)} {kind}. {given}"
    return replace(model, selection=selection), [note]
