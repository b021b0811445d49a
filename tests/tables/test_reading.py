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
