"""The choices that every inference method takes, and the running of chains side by side."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits
from tqdm import tqdm

from ..tables.errors import InputError, check_count
from .progress import progress_bar

DEFAULT_DRAWS, DEFAULT_TUNE, LEAST_DRAWS = 1000, 500, 4
MOST_CHAINS, MOST_STEPS = 256, 10**6  # the steps are over all the chains
THRESHOLD = 0.005  # the share of the variance under which an effect is negligible
MIN_ESS = 400
# Past this many rows, a sampler runs on the surrogate unless the noise is independent and normal.
MOST_EXACT_ROWS = 25_000


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads inside BLAS slow small products down, fight the chains for cores, and change rounding."""
    with threadpool_limits(1, user_api="blas"):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads with one BLAS thread each. A BLAS built with OpenMP keeps that limit for each thread."""
    with (
        _blas().limit(limits=1),
        ThreadPoolExecutor(count, initializer=lambda: _blas().limit(limits=1)) as pool,
    ):
        yield pool


def resolve_seed(random_seed: int | np.random.Generator | None) -> int:
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**31))
    check_count("random_seed", random_seed, least=0)
    return int(random_seed)


@dataclass(frozen=True)
class Settings:
    draws: int
    tune: int
    chains: int
    cores: int
    seed: int
    progressbar: bool
    draws_are_open: bool = False  # left unset, so that a costly sampler may do with fewer
    tune_is_open: bool = False
    # An approximation's Pareto k costs a density at each draw, and says nothing under a surrogate.
    wants_pareto_k: bool = True

    @classmethod
    def checked(
        cls,
        draws: int | None,
        tune: int | None,
        chains: int,
        cores: int | None,
        random_seed: int | np.random.Generator | None,
        progressbar: bool,
    ) -> Settings:
        unset = draws is None and chains != 1, tune is None
        draws, tune = (
            DEFAULT_DRAWS if draws is None else draws,
            DEFAULT_TUNE if tune is None else tune,
        )
        if cores is None:
            cores = os.process_cpu_count()
        check_count("draws", draws, least=LEAST_DRAWS)
        check_count("tune", tune)
        check_count("chains", chains)
        check_count("cores", cores)
        if chains > MOST_CHAINS:
            raise InputError(f"chains can be at most {MOST_CHAINS}, not {chains:,}.")
        for name, count in (("draws", draws), ("tune", tune)):
            if count * chains > MOST_STEPS:
                raise InputError(
                    f"{name} times chains can be at most {MOST_STEPS:,}, not {count * chains:,}."
                )
        if not isinstance(progressbar, bool):
            raise InputError(f"progressbar must be True or False, not {progressbar!r}.")
        return cls(
            draws,
            tune,
            chains,
            min(cores or 1, chains),
            resolve_seed(random_seed),
            progressbar,
            *unset,
        )

    def interim(self, draws: int) -> Settings:
        """For a quiet fit that only leads to another."""
        return replace(self, draws=draws, progressbar=False, wants_pareto_k=False)

    def generators(self) -> list[np.random.Generator]:
        """One for each chain, so that no result depends on how the chains share the cores."""
        return np.random.default_rng(self.seed).spawn(self.chains)

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """In threads, since the compiled code releases the interpreter's lock."""
        with workers(self.cores) as pool:
            return list(pool.map(work, items))

    def progress(self, label: str, total: int | None) -> tqdm:
        return progress_bar(label, total, self.progressbar, unit="step")
