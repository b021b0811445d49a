import pandas as pd
import pytest

import pymc_relevance as pmr

CLEAN = "größe,kind,y\n1.5,a,10\n2.25,b,\n-3,a,30\n"
EXPECTED = pd.DataFrame({"größe": [1.5, 2.25, -3], "kind": ["a", "b", "a"], "y": [10, None, 30]})


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return pmr.read_table(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("b,", "b,?"),
        "Results\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN + ",,\n",
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content).reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header row"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n1,2\n", "same number of cells"),
        ("a,b\n1,2,3\n4,5,6\n", "same number of cells"),
        ("a b y\n1 2 3\n4   6\n7 8 9\n", "line 3 has too few cells"),
        ('a,b\n"1,234",2\n"5,678",3\n', "thousands or decimals"),
        (bytes(range(256)) * 4 + b"\x81", "not text"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(pmr.InputError, match=message):
        read(tmp_path, content)


def test_commas_in_numbers_are_read_where_they_can_mean_one_thing(tmp_path):
    assert read(tmp_path, "a;y\n" + "1,5;2,25\n" * 4).iloc[0].tolist() == [1.5, 2.25]
    assert read(tmp_path, 'a,y\n"1,234.5",2\n"6,789",3\n').a.tolist() == [1234.5, 6789]


def test_duplicate_names_are_not_quietly_renamed(tmp_path):
    assert list(read(tmp_path, "a,a,y\n1,2,3\n").columns) == ["a", "a", "y"]


def test_rows_are_numbered_by_line(tmp_path):
    assert list(read(tmp_path, "Title\na,y\n1,2\n\n3,4\n").index) == [3, 5]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,234.50", "($7.00)", "-"], [1234.5, -7, None]),
        (["1.234,5", "7,25-", "3"], [1234.5, -7.25, 3]),
        (["1 234", "12\xa0000", "5"], [1234, 12000, 5]),
        (["12%", "7.5%", "0%"], [0.12, 0.075, 0]),
        (["3 kg", "4.5 kg", "1 kg"], [3, 4.5, 1]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["None", "+", "-"], ["None", "+", "-"]),
        *(
            (cells, pd.to_datetime(["2024-02-01", "2024-12-31", "2023-03-04"]))
            for cells in (
                ["01/02/2024", "31/12/2024", "04/03/2023"],
                ["2/1/24", "12/31/24", "3/4/23"],
                ["01.02.2024", "31.12.2024", "04.03.2023"],
                ["Feb 1, 2024", "31 December 2024", "2023/03/04"],
            )
        ),
    ],
)
def test_numbers_and_dates_as_people_write_them(tmp_path, cells, expected):
    found = read(tmp_path, "a|y\n" + "".join(f"{cell}|1\n" for cell in cells)).a
    assert [None if pd.isna(x) else x for x in found] == list(expected)


def test_dates_in_an_open_order_are_refused_until_it_is_given(tmp_path):
    table = read(tmp_path, "day,y\n" + "".join(f"01/{m:02}/2024,{m % 5}\n" for m in range(1, 13)))
    with pytest.raises(pmr.InputError, match="either the day or the month"):
        pmr.fit(table, "y")
    assert pmr.read_table(tmp_path / "table.csv", dayfirst=True).day.dt.month.tolist() == [
        *range(1, 13)
    ]


def test_one_decimal_comma_settles_the_points_in_other_columns(tmp_path):
    assert read(tmp_path, "a;y\n1.234;2,5\n300;1,25\n21.000;3,0\n").a.tolist() == [1234, 300, 21000]


def test_a_whitespace_table_without_a_header_loses_no_row(tmp_path):
    table = read(
        tmp_path, '18.0   8   ?  1\t"a car"\n15.5   4  46  2\t"a van"\n11.0   6  50  2\t"a bus"\n'
    )
    assert table.column1.tolist() == [18, 15.5, 11]
    assert table.column5.tolist() == ["a car", "a van", "a bus"]
    assert list(read(tmp_path, "land,2001,2002\nx,1,2\ny,3,4\n").columns) == [
        "land",
        "2001",
        "2002",
    ]


def test_a_total_row_is_left_out_with_a_note(tmp_path):
    table = read(tmp_path, "a,y\n1,2\n3,4\nTotal,6\n")
    assert table.a.tolist() == [1, 3]
    assert "line 4" in table.attrs["notes"][0]


def test_workbooks_and_parquet(tmp_path, small):
    small.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pmr.read_table(tmp_path / "t.parquet"), small)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="cover")
        small.to_excel(book, sheet_name="rows", index=False, startrow=3, startcol=1)
    pd.testing.assert_frame_equal(pmr.read_table(tmp_path / "t.xlsx").reset_index(drop=True), small)
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        small.to_excel(book, sheet_name="more", index=False)
    with pytest.raises(pmr.InputError, match="sheets 'rows', 'more'"):
        pmr.read_table(tmp_path / "t.xlsx")
    assert len(pmr.read_table(tmp_path / "t.xlsx", sheet="more")) == 40
