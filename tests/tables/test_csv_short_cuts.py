"""A large file is read by short cuts, which must give what typing every cell gives."""

from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings, strategies as st

import mlflowlang as mlw
from mlflowlang.tables.options import Reader
from mlflowlang.tables.reading import read_file
from mlw_data import csv_columns, csv_reader

READERS = {".csv": Reader(csv_reader.read_csv, (".csv",))}
FIRST_CELLS = [
    "7",
    "-3",
    "0.25",
    "1.234",
    "-1.23456",
    "0.123456789012",
    "word",
    "00123",
    "01/02/2024 08:30",
    "NA",
]
CELLS = [
    *FIRST_CELLS,
    *("", " ", "?", "n/a", "nan", "-nan", "null", "-999", "-999.0", "lost", "Lost", "3+"),
    *("0", "12.5", " 5", "5 ", "+5", "1.", ".5", "1e3", "2E12", "1e+05", "inf", "-0"),
    *("007", " 007", '"007"', "04.2", "-007", "+441632960000", "9" * 18, "9" * 22),
    *('"2,5"', '"2,3"', '"1,234"', "1.234.567", "1 234", "$5", "(12)", "15%", "12 kg", "10.0.0.1"),
    *("true", "FALSE", "yes", "08:30", "05-1", "Room 05", "Zürich", "'=1", '5" disk', '"a\nb"'),
    *("2024-01-31", "2024-01-31T10:30:00+02:00", "31/01/2024", "1/31/45", "20-11-45", "3 Jan 2024"),
]
READINGS = st.sampled_from(
    [{}, {}, {"missing": ["-999"]}, {"decimal": "."}, {"decimal": ","}, {"types": {"A": "text"}}]
).map(lambda options: mlw.Reading(first_year=None, **options))


def outcome(path, reading, **constants):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in constants.items():
            patch.setattr(csv_columns, name, value)
        try:
            return read_file(path, reading, READERS).table.frame
        except mlw.Problem as problem:
            return problem.message


@settings(max_examples=250)
@given(
    columns=st.lists(
        st.tuples(st.sampled_from(FIRST_CELLS), st.sampled_from(CELLS)), min_size=1, max_size=3
    ),
    separator=st.sampled_from(",;\t"),
    gap=st.sampled_from([None, "NA", "?"]),
    reading=READINGS,
)
def test_a_late_cell_counts_as_in_a_small_file(tmp_path_factory, columns, separator, gap, reading):
    first, late = zip(*columns, strict=True)
    rows = ["abc"[: len(first)], *[first] * 105, late, *[first] * 3]
    if gap:
        rows[5] = (*first[:-1], gap)
    path = tmp_path_factory.getbasetemp() / "late.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in rows), "utf-8")
    quick, plain = outcome(path, reading, _LARGE_FILE=0, _BLOCK=61), outcome(path, reading)
    if isinstance(plain, str):
        assert quick == plain
    else:
        assert (quick.schema, quick.rows()) == (plain.schema, plain.rows())


@settings(max_examples=40)
@given(
    columns=st.lists(
        st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), min_size=2, max_size=4
    ),
    late_from=st.sampled_from([0, 105]),
    reading=READINGS,
)
def test_a_file_repeated_to_5_mb_gets_the_same_types(tmp_path_factory, columns, late_from, reading):
    """A word that occurs once may be asked about, so each is there several times."""
    rows = [[cells[n % len(cells) * (n >= late_from)] for cells in columns] for n in range(120)]
    body = "".join(",".join([*row, "x" * 60]) + "\n" for row in rows)
    header = ",".join([*"abcd"[: len(columns)], "padding"]) + "\n"
    path = tmp_path_factory.getbasetemp() / "repeated.csv"
    path.write_text(header + body, "utf-8")
    small = outcome(path, reading)
    path.write_text(header + body * (5_000_000 // len(body) + 1), "utf-8")
    large = outcome(path, reading)
    if isinstance(small, str):
        assert large == small
    else:
        assert (large.schema, large.tail(120).rows()) == (small.schema, small.rows())


@settings(max_examples=300)
@given(st.text('ab1,,"" \n', max_size=25))
def test_polars_and_the_row_by_row_reader_agree(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(f"x,y\n{text}\n")
    reading = mlw.Reading(separator=",", header_row=1, skip_rows=0, odd_rows="keep")
    quick = outcome(path, reading)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_reader, "regular_columns", lambda *_: None)
        plain = outcome(path, reading)
    assert quick == plain if isinstance(plain, str) else quick.equals(plain)


def test_a_code_after_many_measurements_is_kept(read):
    assert read("x,n\n" + "-1.2345,1\n" * 400_000 + "007,1\n")["x"][-2:] == ["-1.2345", "007"]


@pytest.mark.usefixtures("either_size")
def test_zeros_among_computed_decimals_are_padding(read):
    assert read("x\n" + "0.123456789012\n" * 200 + "007.5\n")["x"][-1] == 7.5


def test_an_export_with_a_mark_and_quotes_is_not_read_row_by_row(read, monkeypatch):
    monkeypatch.delattr(csv_reader, "_row_by_row")
    assert read('\ufeff"a","b"\r\n"x",1\r\n') == {"a": ["x"], "b": [1]}


def test_a_code_among_numbers_is_not_hidden_by_a_column_of_codes(read):
    found = read("zip,n\n" + "01234,7\n" * 150_000 + "99999,007\n")
    assert (found["zip"][0], found["n"][0], found["n"][-1]) == ("01234", "7", "007")


@pytest.mark.parametrize("lines", [100_000, 2_000_000])
def test_a_wide_header_over_empty_lines_is_refused_before_it_is_parsed(lines, saved):
    source = saved(",".join(f"c{n}" for n in range(1000)) + "\n" * lines + "x")
    (problem,) = mlw.check_source(source, max_memory=10**8)
    assert f"{lines:,} rows of 1,000 cells" in problem.message


def test_a_file_that_only_just_fits_is_read(saved):
    source = saved("a,b\n" + "1,2\n" * 400_000)
    assert len(mlw.run_source(source, max_memory=13_000_000)["d"]) == 400_000


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("top", ["", "\ufeff", "\n", "\n\n", "sep=,\n", "sep=,\n\n", ",\n"])
def test_a_file_with_no_header(top, read, refusal):
    found = read(top + '1,\n\n2,"x,y"\n', "header_row = 0")
    assert found == {"column_1": [1, 2], "column_2": [None, "x,y"]}
    short = top.count("\n") + 2
    assert f"row {short} has 1 cell" in refusal(top + "1,x\n2\n3,z\n", "header_row = 0")
    stray = refusal(top + "1,x\nlost,y\n3,z\n", "header_row = 0")
    assert f'row {short}, column "column_1"' in stray


def test_a_late_quote_among_numbers(read):
    found = read("a,b\n" + "1,0.5\n" * 200_000 + '"2","1,234.5"\n')
    assert (found["a"][-1], found["b"][-1]) == (2, 1234.5)


def test_a_rare_spelling_among_many_dates(read):
    moments = [datetime(2024, 1, 1) + timedelta(minutes=n) for n in range(3000)]
    moments[1001] += timedelta(microseconds=250_000)
    cells = [*map(str, moments), "2024-05-06T07:08:09", "2024-05-06"]
    expected = [*moments, datetime(2024, 5, 6, 7, 8, 9), datetime(2024, 5, 6)]
    assert read("at\n" + "\n".join(cells))["at"] == expected


def test_many_repeated_dates(read):
    days = [date(2015, 1, 1) + timedelta(n // 60) for n in range(150_000)]
    assert read("day\n" + "\n".join(map(str, days)))["day"] == days


def test_a_first_quote_that_comes_late(read, refusal, monkeypatch):
    monkeypatch.setattr(csv_columns, "_LARGE_FILE", 20)
    top = "n,name\n" + "1,a\n" * 10
    assert read(top + '2,"b,c"\n')["name"][-1] == "b,c"
    assert "may be a stray" in refusal(top + '2,"\n3,b\n4,"\n5,c\n')
