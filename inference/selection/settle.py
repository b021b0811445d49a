"""Making the selection that a model needs before it can be inferred."""

from dataclasses import replace

from ...models.kernel_expansion import KernelExpansion
from ...models.model import Model
from ...models.supanova import Supanova
from ...tables.table import Table
from ..laplace import fit_normal
from ..pseudo_targets import scored_target
from ..settings import Settings
from .kernel_search import select_centres
from .supanova_stages import select_terms


def settle(model: Model, table: Table, settings: Settings) -> tuple[Model, list[str]]:
    """The model with its selection made on this table, and a note on what that means."""
    if isinstance(model, Supanova):
        selection, kind = select_terms(model, table), "terms"
    elif isinstance(model, KernelExpansion):
        selection, kind = select_centres(model, table), "basis functions"
        if model.likelihood not in (None, "normal"):
            # The searches assume normal noise, so they are repeated on a target with its outliers drawn in.
            for _ in range(2):
                target = scored_target(
                    replace(model, selection=selection).problem(table), settings, fit_normal
                )[0]
                selection = select_centres(model, replace(table, working_target=target))
    else:
        return model, []
    given = "Intervals of shares and effects take that choice as given."
    note = f"The search kept {len(selection.kept)} {kind}. {given}"
    return replace(model, selection=selection), [note]
