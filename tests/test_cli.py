import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import pymc_relevance as pmr
from pymc_relevance.cli import main


@pytest.fixture
def file(tmp_path, small):
    path = tmp_path / "small.csv"
    small.rename(columns={"b": "=SUM(A1)"}).assign(flat=1).to_csv(path, index=False)
    return str(path)


def test_an_example_is_ranked(capsys):
    assert main(["rank", "--example", "bishop", "--seed", "0"]) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1].startswith("x1")
    assert "Converged" in printed.err


def test_json_has_the_fits_numbers_and_notes_go_to_standard_error(file, small_fit, capsys):
    main(["rank", file, "--target", "y", "--by", "term", "--format", "json", "--seed", "0"])
    printed = capsys.readouterr()
    first, expected = json.loads(printed.out)[0], small_fit.relevance(by="term").iloc[0]
    assert (first["name"], first["converged"]) == ("a", True)
    assert first["mean"] == pytest.approx(expected["mean"], abs=0.01)
    assert "flat, which is constant" in printed.err


def test_csv_keeps_names_as_text_and_marks_an_unconverged_fit(file, capsys):
    main(["rank", file, "--target", "y", "--format", "csv", "--draws", "10"])
    printed = capsys.readouterr()
    rows = list(csv.DictReader(printed.out.splitlines()))
    assert {row["name"] for row in rows} == {"a", "'=SUM(A1)", "c"}
    assert {row["converged"] for row in rows} == {"False"}
    assert printed.err.count("NOT CONVERGED") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rank", "required"),
        ("rank {file}", "--target"),
        ("rank {file} --target Y", "Did you mean 'y'"),
        ("rank {file}.gone --target y", "No such file"),
        ("rank {file} --target y --model forest", "no model 'forest'"),
        ("report {file} --target y --output {file}", "would replace"),
        ("report {file} --target y --output {file}.gone/page.html", "folder does not exist"),
        ("predict {file} {file}", "not a whole saved fit"),
        ("rank --example bostn", "Did you mean 'boston'"),
    ],
)
def test_bad_input_exits_with_two_and_one_line(file, capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        main([word.format(file=file) for word in arguments.split()])
    printed = capsys.readouterr()
    assert cause in printed.err
    assert (printed.err.count("\n"), printed.out) == (1, "")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pymc_relevance", "rank", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--example auto-mpg" in finished.stdout
    assert "numpy" not in finished.stderr


def test_a_report_and_a_saved_fit_that_predicts(file, tmp_path, capsys):
    page, saved = str(tmp_path / "page.html"), str(tmp_path / "fit.nc")
    assert main(["report", file, "--target", "y", "--output", page, "--save", saved]) == 0
    assert "What drives y?" in Path(page).read_text("utf-8")
    capsys.readouterr()
    assert main(["predict", saved, file]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    expected = pmr.load(saved).predict(pmr.read_table(file))
    assert [float(row["mean"]) for row in rows] == expected["mean"].tolist()
    assert {row["outside"] for row in rows} == {"False"}

    assert main(["explain", saved, file]) == 0
    parts = [
        row
        for row in csv.DictReader(capsys.readouterr().out.splitlines())
        if row["line"] == rows[0]["line"]
    ]
    assert parts[0]["name"] == "baseline"
    assert sum(float(row["mean"]) for row in parts) == pytest.approx(float(rows[0]["mean"]))

    pmr.read_table(file).head(1).assign(a=1e3).to_csv(far := tmp_path / "far.csv", index=False)
    assert main(["predict", saved, str(far)]) == 0
    printed = capsys.readouterr()
    assert next(csv.DictReader(printed.out.splitlines()))["outside"] == "True"
    assert "outside the data" in printed.err


def test_censoring_and_the_likelihood_can_be_named(small, tmp_path, capsys):
    small.assign(y=small.y.clip(upper=4)).to_csv(path := tmp_path / "cut.csv", index=False)
    main(["rank", str(path), "--target", "y", "--censor", ":4", "--likelihood", "normal"])
    assert f"{(small.y >= 4).sum()} of the 40 targets are censored" in capsys.readouterr().err


def test_new_rows_are_read_as_the_fits_file_was_and_each_gets_a_line(tmp_path, capsys):
    grades = ["Poor", "Good", "Average"]
    rows = [f"{1 + i % 9}.000;{grades[i % 3]};{10 * (1 + i % 9)},{i % 7}5" for i in range(45)]
    (tmp_path / "old.csv").write_text("\n".join(["km;grade;y", *rows]))
    (tmp_path / "new.csv").write_text("Planned\nkm;grade\n5.000;Poor\n5.000;Good\n5.000;Average\n")
    saved = str(tmp_path / "fit.nc")
    main(["rank", str(tmp_path / "old.csv"), "--target", "y", "--draws", "50", "--save", saved])
    capsys.readouterr()
    assert main(["predict", saved, str(tmp_path / "new.csv")]) == 0
    printed = capsys.readouterr()
    found = list(csv.DictReader(printed.out.splitlines()))
    assert [row["line"] for row in found] == ["3", "4", "5"]
    assert [float(row["mean"]) for row in found] == pytest.approx([50.4] * 3, abs=1)
    assert "line 1" in printed.err
