"""A model's function, as one part of the analyst's own `pm.Model`."""

from typing import Any

from ...tables.errors import InputError
from .block import Block


class Component:
    """From `model.block(X)`. Call `prior` inside a `pm.Model`, and give the draws to `pmr.from_idata`."""

    def __init__(self, block: Block) -> None:
        self.model, self.block = block.model, block
        self.names: list[str] = []  # that `prior` has been called with

    @property
    def notes(self) -> list[str]:
        return list(self.block.table.notes)

    @property
    def variables(self) -> list[str]:
        """The names of f's free variables."""
        return [variable.name for variable in self._alone()[0].free_RVs]

    def _alone(self) -> tuple[Any, Any]:
        import pymc as pm

        coords = {"row": range(self.block.table.rows), **self.block.coords}
        with pm.Model(coords=coords, model=None) as own:
            return own, self.block.declare(self.block.table.values)

    def prior(self, name: str = "f", *, dims: str | None = None) -> Any:
        """f at the rows of X. Its variables and dims get `name` as a prefix, so several can coexist."""
        import pymc as pm

        outer = pm.Model.get_context(error_if_none=False)
        if outer is None:
            raise InputError("Call prior inside `with pm.Model():`.")
        if outer.name_for(name) in outer.named_vars:
            raise InputError(
                f"The model already has a variable named {name!r}. Choose another name."
            )
        own, f = self._alone()
        for old, variable in list(own.named_vars.items()):
            new = f"{name}_{old}"
            for dim in (own_dims := own.named_vars_to_dims.get(old, ())):
                outer.add_coord(f"{name}_{dim}", own.coords[dim])
            renamed = tuple(f"{name}_{dim}" for dim in own_dims) or None
            if variable in own.free_RVs:
                transform = own.rvs_to_transforms[variable]
                outer.register_rv(variable, new, dims=renamed, default_transform=transform)
            elif variable in own.deterministics:
                pm.Deterministic(new, variable, dims=renamed)
            else:
                variable.name = new
        for dim, length in own.dim_lengths.items():
            length.name = f"{name}_{dim}_count"  # nutpie needs shared variables' names to differ
        self.names.append(outer.name_for(name))
        return pm.Deterministic(name, self.block.table.scale.unit * f, dims=dims)

    def __repr__(self) -> str:
        table = self.block.table
        heading = (
            f"{type(self.model).__name__} block of {table.rows} rows: {', '.join(table.names)}"
        )
        return "\n  ".join([heading, *self.model.describe(), *self.notes])
