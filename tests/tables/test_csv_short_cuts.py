"""A large file is read by short cuts, which must give what typing every cell gives."""

import re
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings, strategies as st

import mlflowlang as mlw
from mlflowlang.tables import decoding
from mlflowlang.tables.options import Reader
from mlflowlang.tables.reading import read_file
from mlw_data import csv_columns, csv_reader, csv_survey

READERS = {".csv": Reader(csv_reader.read_csv, (".csv",))}
FIRST_CELLS = ["7", "0.25", "1.234", "12.5", "word", "00123", "01/02/2024 08:30", "NA"]
LATE_CELLS = [
    *("", "NA", "?", "0", "-3", "2.5", "1.234", "1e3", "lost", " 5", "5 ", "+5", "08:30"),
    *(
        "007",
        " 007",
        '"007"',
        "05-1",
        "04.2",
        "+441632960000",
        "Room 05",
        "1.234.567",
        '"2,5"',
        '"1,234"',
    ),
]


def outcome(path, large_from):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_columns, "_LARGE_FILE", large_from)
        patch.setattr(csv_survey, "_BLOCK", 61)
        try:
            frame = read_file(path, mlw.Reading(), READERS).table.frame
        except mlw.Problem as problem:
            return problem.message
    return frame.schema, frame.rows()


@settings(max_examples=150)
@given(
    columns=st.lists(
        st.tuples(st.sampled_from(FIRST_CELLS), st.sampled_from(LATE_CELLS)), min_size=2, max_size=3
    ),
    separator=st.sampled_from(",;\t"),
    gap=st.sampled_from([None, "NA", "?"]),
)
def test_a_late_cell_counts_as_in_a_small_file(tmp_path_factory, columns, separator, gap):
    first, late = zip(*columns, strict=True)
    rows = ["abc"[: len(first)], *[first] * 105, late, *[first] * 3]
    if gap:
        rows[5] = (first[0], gap, *first[2:])
    path = tmp_path_factory.getbasetemp() / "late.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    assert outcome(path, 0) == outcome(path, 1 << 30)


@given(
    text=st.text('0017,;-./:" \na', max_size=30),
    separator=st.sampled_from(",;:"),
    block=st.integers(1, 9),
)
def test_the_survey_finds_what_a_pattern_does_across_any_blocks(text, separator, block):
    content = f"a\n{text}\n".encode()
    marks = re.escape("-/:".replace(separator, ""))
    codes = re.findall(rf'(?<=[\n ",{separator}])0\d(?![{marks}])', content.decode())
    inner = re.search(rf'[^"\n{separator}]"[^"\n{separator}]', content.decode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_survey, "_BLOCK", block)
        found = csv_survey.survey(content, 0, separator, count_codes=True)
        assert csv_survey.count(content, 2, "\n") == content[2:].count(b"\n")
    assert found.has_quote == ('"' in text)
    assert found.has_inner_quote == bool(inner)
    assert found.codes == len(codes)


def test_a_code_among_numbers_is_not_hidden_by_a_column_of_codes(read):
    found = read("zip,n\n" + "01234,7\n" * 150_000 + "99999,007\n")
    assert (found["zip"][0], found["n"][0], found["n"][-1]) == ("01234", "7", "007")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1253"])
@pytest.mark.parametrize("stretch", [256, 260, 264, 268])
def test_a_sample_tells_the_encoding_wherever_it_is_cut(encoding, stretch, read, monkeypatch):
    monkeypatch.setattr(decoding, "_STRETCH", stretch)
    word = "Θεσσαλονίκη" if encoding == "cp1253" else "Θεσσαλονίκη 🏛"
    text = "town,n\n" + "Rome,1\n" * 90 + f"{word},2222\n" * 200
    assert read(text.encode(encoding))["town"] == ["Rome"] * 90 + [word] * 200


def test_a_file_that_changes_its_encoding_after_the_sample_is_refused(refusal):
    content = ("town,n\n" + "Zürich,1\n" * 300_000).encode() + "Genève,2\n".encode("cp1252")
    assert "t.csv: this is not text in utf-8 throughout" in refusal(content)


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
