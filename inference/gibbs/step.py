"""The collapsed Gibbs sampler as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor
from pymc.step_methods.compound import BlockedStep

from ...tables.errors import InputError
from .remainder import normal_chain
from .sampler import supports


class CollapsedGibbs(BlockedStep):
    """Updates every variable of a model from `SparseAnova.build`.

    >>> with pmr.SparseAnova().build(cars, target="mpg"):
    ...     idata = pm.sample(step=pmr.CollapsedGibbs())

    `pmr.fit` runs the same sweeps, without going back to PyMC between them.
    """

    name = "collapsed_gibbs"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, vars: Any = None, model: Any = None, rng: Any = None, blocked: bool = True
    ) -> None:
        model = pm.modelcontext(model)
        origin: Any = getattr(model, "built_from", (None, ()))
        self.problem, built = origin
        variables = {variable.name for variable in model.basic_RVs + model.potentials}
        if self.problem is None or not supports(self.problem) or variables - set(built):
            raise InputError(
                "CollapsedGibbs needs a model from SparseAnova.build, with nothing added."
            )
        if not self.problem.is_normal:
            raise InputError(
                "CollapsedGibbs needs independent normal or lognormal noise of one spread. For other "
                "noise use pmr.fit, or pm.sample without step=."
            )
        if not blocked or (vars is not None and len(vars) != len(model.free_RVs)):
            raise InputError("CollapsedGibbs updates all the variables at once. Give it no others.")
        self.vars = model.value_vars
        self.var_names = tuple(variable.name for variable in self.vars)
        self.names = [variable.name for variable in model.free_RVs]
        self.tune = True

        natural = model.replace_rvs_by_values(model.free_RVs)
        self._to_natural = pytensor.function(self.vars, natural)
        transformed = [
            rv.copy()
            if (t := model.rvs_to_transforms[rv]) is None
            else t.forward(rv, *rv.owner.inputs)
            for rv in model.free_RVs
        ]
        self._to_transformed = pytensor.function(model.free_RVs, transformed)
        self.setup_chain(rng, 0, 0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        self.rng = np.random.default_rng(rng)
        self.chain = normal_chain(self.problem, self.rng)

    def step(self, point: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Any]]:
        natural = self._to_natural(*(point[name] for name in self.var_names))
        self.chain.move_to(dict(zip(self.names, natural, strict=True)))
        self.chain.step(self.tune)
        draws = self.chain.complete([self.chain.record()])
        values = self._to_transformed(*(np.asarray(draws[name][0]) for name in self.names))
        return {**point, **dict(zip(self.var_names, values, strict=True))}, [{}]
