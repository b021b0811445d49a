import pickle
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pymc_relevance.models.bases.anova import AnovaBasis
from scipy import stats

import pymc_relevance as pmr

MODELS = [name for name in pmr.__all__ if hasattr(getattr(pmr, name), "build")]
SAVED = Path(__file__).parent / "saved"
IN_A_NEW_PROCESS = """
import pickle, sys
from pathlib import Path
import pymc_relevance as pmr

folder = Path(sys.argv[1])
rows, answers = pickle.loads((folder / "rows").read_bytes()), {}
for path in folder.glob("*.nc"):
    fit = pmr.load(path)
    tables = fit.relevance(), fit.predict(rows), fit.log_density(rows)
    answers[path.stem] = *tables, repr(fit), repr(fit.model)
(folder / "answers").write_bytes(pickle.dumps(answers))
"""


def test_every_model_gives_identical_answers_in_a_new_process(quick_fit, small, tmp_path):
    rows = small.assign(
        day=pd.Timestamp("2020") + pd.to_timedelta(np.arange(40) * 7 % 40, "D"),
        band=pd.cut(small.b, 3).where(small.a > 0.1),
        batch=np.arange(40) // 5,
        y=small.y.clip(upper=4.2),
    ).rename(index="row {}".format)[["a", "c", "day", "band", "batch", "y"]]
    fits = {name: quick_fit(rows, name) for name in MODELS}
    fits["grouped"] = quick_fit(rows, groups="batch", censor=(None, 4.2))
    for name, fitted in fits.items():
        fitted.save(tmp_path / f"{name}.nc")
    (tmp_path / "rows").write_bytes(pickle.dumps(rows))
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path], check=True)
    answers = pickle.loads((tmp_path / "answers").read_bytes())
    for name, fitted in fits.items():
        relevance, predicted, density, *texts = answers[name]
        assert relevance.equals(fitted.relevance()), name
        assert predicted.equals(fitted.predict(rows)), name
        assert density.equals(fitted.log_density(rows)), name
        assert texts == [repr(fitted), repr(fitted.model)]


def test_a_selection_that_kept_nothing_and_a_text_target_are_saved(quick_fit, small, tmp_path):
    noise = small.assign(y=np.random.default_rng(3).normal(size=40))
    events = small.assign(y=np.where(small.y > 3.5, "yes", "no"))
    for rows, name in ((noise, "RelevanceVectorMachine"), (events, "SparseAnova")):
        (fitted := quick_fit(rows, name)).save(tmp_path / "fit.nc")
        loaded = pmr.load(tmp_path / "fit.nc")
        assert loaded.log_density(rows).equals(fitted.log_density(rows))
        loaded.save(tmp_path / "fit.nc")
        assert pmr.load(tmp_path / "fit.nc").notes == fitted.notes


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.nc")), ids=lambda path: path.stem)
def test_a_file_of_an_earlier_release_opens_whole(path, tmp_path):
    """These files are never remade. Each has beside it what its own release gave at some rows."""
    old, expected = pmr.load(path), pd.read_csv(path.with_suffix(".csv"))
    old.save(tmp_path / "again.nc")
    for fitted in (old, pmr.load(tmp_path / "again.nc")):
        found = fitted.predict(expected)
        if "f_first" in expected:
            f = fitted._problem.block.evaluate(fitted._draws, fitted.table.encode(expected))
            found = found.assign(
                f_first=f[:, 0], f_last=f[:, -1], log_density=fitted.log_density(expected)
            )
            # Far outside the data, that release averaged a few draws. Its own mean and sd say more.
            normal = stats.norm.logpdf(expected["y"], expected["mean"], expected["sd"])
            is_refined = fitted.outside(expected) & ((found["log_density"] - normal).abs() < 0.05)
            found["log_density"] = found["log_density"].mask(is_refined, expected["log_density"])
        shared = found.columns.intersection(expected.columns)
        for name in shared:
            tolerance = 1e-5 if name in ("f_first", "f_last", "mean") else 1e-4
            np.testing.assert_allclose(found[name], expected[name], rtol=tolerance, atol=1e-7)
        assert fitted.relevance().index[0] == "a"
    assert "offset" not in repr(old.model) + old.idata.attrs["call"] + " ".join(
        old.idata["posterior"]
    )


def test_a_saved_fit_needs_nothing_of_how_a_basis_is_built(
    quick_fit, awkward, tmp_path, monkeypatch
):
    fitted = quick_fit(awkward)
    fitted.save(tmp_path / "fit.nc")
    monkeypatch.delattr(AnovaBasis, "of")
    assert pmr.load(tmp_path / "fit.nc").predict(awkward).equals(fitted.predict(awkward))


@pytest.fixture
def saved(small_fit, tmp_path):
    small_fit.save(path := tmp_path / "fit.nc")
    return path


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_it(saved, small_fit):
    with az.from_netcdf(saved) as opened:
        xr.testing.assert_equal(
            opened["posterior"]["input_share"], small_fit.idata["posterior"]["input_share"]
        )


def test_an_interrupted_save_leaves_the_old_file(saved, small_fit, monkeypatch):
    def cut_short(descriptor):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", cut_short)
    with pytest.raises(KeyboardInterrupt):
        small_fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def rewrite(change):
    def spoil(path):
        with xr.open_datatree(path) as opened:
            tree = opened.load()
        change(tree)
        del tree.attrs["ends_with"]  # or the checksum would refuse it first
        tree.to_netcdf(path)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_text("a,b\n1,2\n"), "another kind of file"),
        (lambda path: xr.Dataset({"x": 1}).to_netcdf(path), "not one from fit.save"),
        (rewrite(lambda tree: tree["pymc_relevance"].attrs.update(format=99)), "newer format 99"),
        (rewrite(lambda tree: tree["posterior"]["weight"].values.fill(1)), "damaged"),
        (Path.unlink, "no such file"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(saved, spoil, message):
    spoil(saved)
    with pytest.raises(pmr.InputError, match=message):
        pmr.load(saved)


def test_a_zeroed_block_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for start in np.linspace(0, len(whole) - 4096, 12).astype(int):
        if (damaged := whole[:start] + bytes(4096) + whole[start + 4096 :]) != whole:
            saved.write_bytes(damaged)
            with pytest.raises(pmr.InputError, match="damaged"):
                pmr.load(saved)
