import _thread
import signal
import weakref

import pytest
from pymc_relevance.analysis import diagnostics, pipeline
from pymc_relevance.inference.gibbs import sampler
from tqdm import tqdm

import pymc_relevance as pmr


@pytest.fixture
def ctrl_c(monkeypatch):
    """Press it, once, when a stage of the progress bar has got so far."""

    def arm(stage, steps):
        done = []

        def update(bar, more=1):
            bar.n += more
            if stage in stages and bar.n >= steps and not done:
                done.append(_thread.interrupt_main())

        start, stages = tqdm.__init__, []
        monkeypatch.setattr(
            tqdm, "__init__", lambda bar, **k: stages.append(k["desc"]) or start(bar, **k)
        )
        monkeypatch.setattr(tqdm, "update", update)

    # A process in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arm
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    "options", [{}, {"model": pmr.ArdGaussianProcess(), "cores": 2}], ids=["gibbs", "nuts"]
)
def test_ctrl_c_keeps_the_draws_so_far(fit, small, ctrl_c, options):
    ctrl_c("Sampling", 1400)
    with pytest.warns(pmr.ConvergenceWarning, match="interrupted"):
        fitted = fit(small, draws=20_000, tune=100, **options)
    assert 4 <= fitted.idata["posterior"].sizes["draw"] < 20_000
    assert fitted.relevance().columns.name == "NOT CONVERGED"
    assert fitted.relevance().index[0] == "a"


def test_ctrl_c_before_any_draw_is_passed_on(fit, small, ctrl_c):
    ctrl_c("Tuning", 100)
    with pytest.raises(KeyboardInterrupt):
        fit(small)


@pytest.fixture
def fits_in_turn(monkeypatch):
    """A fit that is never enough. For each that is made: its draws, and whether earlier ones linger."""
    made, seen, build = [], [], pipeline.Fit

    def watched(model, problem, idata, notes):
        lingers = any(own() is not None and own() is not idata for own in made)
        seen.append((idata["posterior"].sizes["draw"], lingers))
        made.extend(map(weakref.ref, (result := build(model, problem, idata, notes), idata)))
        return result

    monkeypatch.setattr(pipeline, "Fit", watched)
    monkeypatch.setattr(diagnostics, "MIN_ESS", 10**6)
    return seen


def test_ctrl_c_while_chains_lengthen_keeps_the_last_fit_and_only_one_is_ever_held(
    small, fits_in_turn, monkeypatch
):
    advance = sampler.advance
    stages = iter(range(4))  # the tuning and two lengths pass

    def interrupted(*given, **options):
        if next(stages) == 3:
            raise KeyboardInterrupt
        return advance(*given, **options)

    monkeypatch.setattr(sampler, "advance", interrupted)
    model = pmr.SparseAnova(order=1, likelihood="normal")
    with pytest.warns(pmr.ConvergenceWarning, match="interrupted"):
        fitted = pmr.fit(small, "y", model=model, random_seed=0, progressbar=False)
    assert fits_in_turn == [(500, False), (700, False), (700, False)]
    assert fitted.idata["posterior"].sizes["draw"] == 700
