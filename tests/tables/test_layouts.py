"""Files as people publish them give the clean table, or an error that names the line."""

import gzip
import io
import re
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


def trial(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ward": np.repeat(["east", "west"], [rows // 2, rows - rows // 2]),
            "dose": rng.uniform(1, 9, rows).round(2),
            "age": rng.integers(20, 70, rows),
            "y": rng.normal(8, 2, rows).round(2),
        }
    )


TABLE = trial()
HEAD, *ROWS = TABLE.to_csv(index=False).splitlines()


def summary(label, rows, how="sum"):
    return ",".join([label, *(f"{x:.2f}" for x in rows.iloc[:, 1:].agg(how))])


def read(tmp_path, content, name="table.csv", **options):
    content = "\n".join(content) + "\n" if isinstance(content, list) else content
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pmr.read_table(path, **options)


def assert_same(found, expected=TABLE):
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, check_dtype=False)


def spaced(lines):
    return [line.replace(",", " ") for line in lines]


EAST, WEST = summary("east Total", TABLE[:20]), summary("west Total", TABLE[20:])
# Each file, and the lines that its notes must name.
LAYOUTS = {
    "R": (['"ward" "dose" "age" "y"', *spaced(f'"{i + 1}",{r}' for i, r in enumerate(ROWS))], ""),
    "many comments": (
        ["# Checked, but it may change, so ask", "#"] * 40 + [HEAD, *ROWS],
        "1 to 80",
    ),
    "comment as wide": (["# Wards, doses, ages, results", HEAD, *ROWS], "line 1,"),
    "comment inside": ([HEAD, *ROWS[:9], "# a, b, c, d, e, f", *ROWS[9:]], "line 11,"),
    "header as comment": (["# " + HEAD, *ROWS], ""),
    "title over spaces": (["Results of the trial", *spaced([HEAD, *ROWS])], "line 1,"),
    "header again": ([HEAD, *ROWS[:20], "", HEAD, *ROWS[20:]], "line 23,"),
    "units": ([HEAD, ",mg,years,g/L", *ROWS], "line 2,"),
    "logger": (['"T5","mast"', HEAD, '"","mg","yr","g"', "Smp,Avg,Smp,Avg", *ROWS], "1 and 3 to 4"),
    "survey": ([HEAD, "Which ward?,How much?,How old?,Result", "Q1,Q2,Q3,Q4", *ROWS], "2 to 3"),
    "settings": (["Year,2024,,", "Rows,40,,", ",,,", HEAD, *ROWS], "1 to 2"),
    "total and source": ([HEAD, *ROWS, summary("Total", TABLE), "Source: the office"], "line 42"),
    "mean and sd": (
        [HEAD, *ROWS, summary("Mean", TABLE, "mean"), summary("SD", TABLE, "std")],
        "43",
    ),
    "total with no label": ([HEAD, *ROWS, summary("", TABLE)], "line 42"),
    "total on top": ([HEAD, summary("All wards", TABLE), *ROWS], "line 2"),
    "subtotals": (
        [HEAD, *ROWS[:20], EAST, *ROWS[20:], WEST, summary("Grand Total", TABLE)],
        "22 and 43 to 44",
    ),
}


@pytest.mark.parametrize(("lines", "named"), LAYOUTS.values(), ids=LAYOUTS)
def test_what_is_not_data_is_left_out_and_named(tmp_path, lines, named):
    assert_same(found := read(tmp_path, lines))
    assert named in " ".join(found.attrs.get("notes", ()))


@settings(max_examples=150, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    rows=st.integers(8, 60),
    order=st.permutations(["dose", "age", "y"]),
    label_place=st.integers(0, 1),
    separator=st.sampled_from(",;\t|"),
    is_padded=st.booleans(),
    above=st.lists(
        st.sampled_from(["Trial results", "", "# note,with,four,cells", "Run,7", "Day,2024-03-05"]),
        max_size=5,
    ),
    under=st.lists(st.sampled_from([",mg,yr,g", "text,number,number,number"]), unique=True),
    total=st.sampled_from([None, ("Total", "sum"), ("Average", "mean"), ("Summe", "sum")]),
    below=st.lists(
        st.sampled_from(["", "Source: the office", "Printed,2024", "# end"]), max_size=3
    ),
)
def test_random_layouts_give_the_table_or_name_a_line(
    tmp_path_factory, rows, order, label_place, separator, is_padded, above, under, total, below
):
    table = trial(rows, seed=rows)[["ward", *order]]
    middle = table.to_csv(index=False).splitlines()
    middle[1:1] = under
    middle += [summary(total[0], table, total[1])] if total else []
    places = [1, 0, 2, 3] if label_place else [0, 1, 2, 3]
    middle = [",".join(line.split(",")[i] for i in places) for line in middle]
    lines = [line + "," * (3 - line.count(",")) * is_padded for line in above + middle + below]
    try:
        found = read(tmp_path_factory.mktemp("t"), [own.replace(",", separator) for own in lines])
    except pmr.InputError as error:
        assert re.search(r"line \d", str(error))  # noqa: PT017
    else:
        assert_same(found, table.iloc[:, places])


def test_rows_that_only_look_like_summaries_or_notes_are_kept(tmp_path):
    rated = TABLE.assign(ward=["Poor", "Good", "Average", "Average"] * 10)
    assert_same(read(tmp_path, rated.to_csv(index=False)), rated)
    ranked = TABLE.assign(ward=[f"#{i}" for i in range(40)])
    assert_same(read(tmp_path, ranked.to_csv(index=False)), ranked)
    words = pd.DataFrame({"deck": ["1st class", "2nd class"] * 9, "saved": ["yes", "no", "no"] * 6})
    assert_same(read(tmp_path, words.to_csv(index=False)), words)
    people = pd.DataFrame({"who": ["Ann", "Max", "Bo"] * 9, "year": 7, "won": [0, 1, 1] * 9})
    assert_same(read(tmp_path, people.to_csv(index=False)), people)
    lands = TABLE.assign(ward=[f"land {i}" for i in range(40)]).to_csv(index=False)
    assert len(read(tmp_path, lands + "a small land,,7,\n")) == 41
    found = read(tmp_path, [HEAD, *ROWS, "Average,1.5,30,2.5"])
    assert len(found) == 41
    assert "Kept line 42" in found.attrs["notes"][0]
    found = read(tmp_path, [HEAD, "east,,,", *ROWS, "west,4.5", "NA,NA,NA,NA"])
    assert len(found) == 43
    assert "line 43" in found.attrs["notes"][0]


def test_a_stray_quotation_mark_is_named_and_a_cell_of_several_lines_is_read(tmp_path):
    for second in ('"' + ROWS[24], ROWS[24]):
        with pytest.raises(pmr.InputError, match="line 6 opens a quotation mark"):
            read(tmp_path, [HEAD, *ROWS[:4], '"' + ROWS[4], *ROWS[5:24], second, *ROWS[25:]])
    found = read(tmp_path, [HEAD, '"east,\nupstairs",1.5,30,2.5', *ROWS])
    assert found.index[:2].tolist() == [2, 4]


def test_gaps_limits_and_thousands(tmp_path):
    assert read(tmp_path, [HEAD, *ROWS, "west,4.5,***,7.4"]).age.isna().tolist()[-2:] == [
        False,
        True,
    ]
    limited = TABLE.assign(dose=TABLE.dose.astype(str).mask(TABLE.dose < 4, "<4"))
    with pytest.raises(pmr.InputError, match="'<4'"):
        prepare(read(tmp_path, limited.to_csv(index=False)), "y")
    lines = ["km;y", "3.051;30", "568;5", "1.200;12"]
    with pytest.raises(pmr.InputError, match="line 2, where the point could mark thousands"):
        read(tmp_path, lines)
    assert read(tmp_path, lines, decimal=",").km.tolist() == [3051, 568, 1200]
    assert read(tmp_path, ["km,y", "3.051,30", "1.200,12"]).km.tolist() == [3.051, 1.2]


def test_options_for_what_is_ambiguous(tmp_path):
    assert_same(read(tmp_path, ["a,b,c,d", HEAD, *ROWS], skip=1))
    found = read(tmp_path, ["land,y", "NA,1", "DE,NA", "FR,-9", "gone,2"], missing=["gone", -9])
    assert found.land.tolist()[:3] == ["NA", "DE", "FR"]
    assert found.isna().sum().tolist() == [1, 2]
    polish = "łódź,y\n1,2\n".encode("cp1250")
    assert read(tmp_path, polish, encoding="cp1250").columns[0] == "łódź"
    with pytest.raises(pmr.InputError, match="not text in utf-8"):
        read(tmp_path, polish, encoding="utf-8")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["durée", "hiver", "été"]),
        ("cp1251", ["отделение", "восток", "запад"]),
        ("cp932", ["病棟", "東館", "西館"]),
        ("gb18030", ["病房", "东区", "西区"]),
        ("cp949", ["병동", "동쪽", "서쪽"]),
    ],
)
def test_western_cyrillic_and_east_asian_text(tmp_path, encoding, words):
    table = TABLE.replace({"east": words[1], "west": words[2]}).rename(columns={"ward": words[0]})
    assert_same(read(tmp_path, table.to_csv(index=False).encode(encoding)), table)


def test_compressed_files_and_standard_input(tmp_path, monkeypatch):
    content = TABLE.to_csv(index=False).encode()
    assert_same(read(tmp_path, gzip.compress(content), "t.csv.gz"))
    assert_same(read(tmp_path, zstd.compress(content), "t.csv.zst"))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.csv", content)
    assert_same(pmr.read_table(tmp_path / "t.zip"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_same(pmr.read_table("-"))
    with pytest.raises(pmr.InputError, match="damaged"):
        read(tmp_path, gzip.compress(content)[:100], "t.csv.gz")


def test_statistical_files_keep_their_value_labels(tmp_path):
    coded = TABLE.assign(ward=(TABLE.ward == "west") + 1)
    labels = {"ward": {1: "east", 2: "west"}, "age": {99: "refused"}}
    pyreadstat.write_sav(coded, str(tmp_path / "t.sav"), variable_value_labels=labels)
    pyreadstat.write_dta(coded, str(tmp_path / "t.dta"), variable_value_labels=labels)
    pyreadstat.write_xport(TABLE, str(tmp_path / "t.xpt"))
    TABLE.to_feather(tmp_path / "t.feather")
    for suffix in ("sav", "dta", "xpt", "feather"):
        assert_same(pmr.read_table(tmp_path / f"t.{suffix}").astype({"ward": "str"}))


def test_merged_cells_hold_in_each_of_their_rows(tmp_path):
    TABLE.to_excel(path := tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    sheet = (book := openpyxl.load_workbook(path)).active
    sheet["B1"] = "A title"
    for cells in ("B1:E1", "B4:B23", "B24:B43"):
        sheet.merge_cells(cells)
    book.save(path)
    assert_same(pmr.read_table(path))


def test_a_header_of_two_rows_is_joined(tmp_path):
    found = read(tmp_path, ["id,before,,after,", ",low,high,low,high", "a,1,2,3,4", "b,5,6,7,9"])
    assert found.columns.tolist() == ["id", "before low", "before high", "after low", "after high"]


def test_times_keep_their_zone_and_clock_times_are_numbers(tmp_path):
    stamps = pd.date_range("2024-05-01 12:00", periods=40, freq="h", tz="Asia/Tokyo")
    for data in (own := TABLE.assign(at=stamps), read(tmp_path, own.to_csv(index=False))):
        table = prepare(data, "y")
        assert table.frame["at"].dt.hour.tolist() == stamps.hour.tolist()
        naive = data.assign(at=stamps.tz_localize(None))
        np.testing.assert_array_equal(table.encode(naive), table.values)
    clock = prepare(TABLE.assign(at=[f"{7 + i // 3}:{i % 3 * 2}0" for i in range(40)]), "y")
    np.testing.assert_allclose(clock.values[:, -1], 7 + np.arange(40) / 3)


def test_long_whole_numbers_and_ordered_arrow_labels(tmp_path):
    data = TABLE.assign(tick=17 * 10**17 + TABLE.age)
    for own in (data, read(tmp_path, data.to_csv(index=False).replace("\n", "\n\n"))):
        table = prepare(own, "y")
        np.testing.assert_array_equal(table.values[:, -1], TABLE.age - TABLE.age.min())
        assert table.frame.tick.tolist() == data.tick.tolist()
    grade = pa.DictionaryArray.from_arrays([0, 1, 2, 1] * 10, ["low", "mid", "high"], ordered=True)
    table = prepare(TABLE.assign(grade=pd.arrays.ArrowExtensionArray(grade)), "y")
    assert table.inputs[-1].levels == ("low", "mid", "high")
