"""Delimited files as people save them."""

import csv
import io
import subprocess
import sys
import unicodedata
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given, strategies as st

import mlflowlang as mlw
from mlflowlang.tables.writing import write_csv
from mlw_data import csv_reader

pytestmark = pytest.mark.usefixtures("either_size")
CLEAN = """code,city,amount,day,paid
007,Zürich,1234.5,2024-01-31,true
012,Málaga,0.25,2024-02-03,false
100,Zürich,,2023-12-25,true
"""
VALUES = {
    "code": ["007", "012", "100"],
    "city": ["Zürich", "Málaga", "Zürich"],
    "amount": [1234.5, 0.25, None],
    "day": [date(2024, 1, 31), date(2024, 2, 3), date(2023, 12, 25)],
    "paid": [True, False, True],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(pattern):
    text = CLEAN
    for day in VALUES["day"]:
        text = text.replace(day.isoformat(), day.strftime(pattern))
    return text


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Sales, by city\n\n" + CLEAN,
    "title with a quote": 'Sales of 5" disks\n' + CLEAN,
    "padded title": "Sales;;;;\n;;;;\n" + EUROPEAN,
    "details": "Exported,2024-03-01\nBy,the shop\n\n" + CLEAN,
    "comment": "# a, b, c, d\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n" + CLEAN.replace("true\n", "true\n\n,,,,\n  \n"),
    "empty lines": CLEAN.replace("\n", "\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after data only": CLEAN.replace("e\n", "e,\n"),
    "padded": CLEAN.replace(",", " , "),
    "padded and quoted": CLEAN.replace(",Zürich,", ', "Zürich" ,'),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "european thousands": EUROPEAN.replace("1234", "1.234"),
    "spaced thousands": EUROPEAN.replace("1234", "1\u202f234"),
    "hard spaces": CLEAN.replace("Zürich", "Zürich\u00a0", 1),
    "NA": CLEAN.replace(",,", ",N/A,"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "decomposed once": CLEAN.replace("ü", "u\u0308", 1),
    **{p: dated(p) for p in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", '"%B %d, %Y"')},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_values(form, read):
    assert read(FORMS[form]) == VALUES


def test_a_header_in_another_case(saved):
    source = saved(CLEAN.replace("amount", "AMOUNT")) + "let first = d.amount[0]"
    assert mlw.run_source(source)["first"] == 1234.5


@pytest.mark.parametrize("word", ["à", "€", "×÷±§", "痉百", "\x1b[31mred"])
def test_utf8_is_never_taken_for_a_windows_encoding(word, read):
    assert read(f"a,b\n{word},x\n")["a"] == [word]


AMBIGUOUS = [
    ("a,d\nx,03/04/2024\n", 'row 2, column "d"', 'date_format = "%d/%m/%Y"', [date(2024, 4, 3)]),
    ("a;d\nx;1.234\n", 'row 2, column "d"', 'decimal = ","', [1234]),
    ("a;d\nx;1.234\n", 'row 2, column "d"', 'decimal = "."', [1.234]),
    ("T\n\na,d\nx,1\n\ny,2\nz,lost\n", 'row 7, column "d"', 'missing = ["lost"]', [1, 2, None]),
    ("a,d\nx,1\ny\nz,3\n", "row 3 has 1 cell", 'odd_rows = "keep"', [1, None, 3]),
    ('a,d\n"x,y",1\ny\nz,3\n', "row 3 has 1 cell", 'odd_rows = "skip"', [1, 3]),
    ("a,d\nx,1\ny,2,5\nz,3\n", "row 3 has 3 cells", 'odd_rows = "skip"', [1, 3]),
    ("a,d\nx,u\na,d\nz,v\n", "row 3 repeats the header", 'odd_rows = "skip"', ["u", "v"]),
    ("a,d\nx,1\ny,2\nTotal,3\n", "row 4 looks like a row of totals", 'odd_rows = "skip"', [1, 2]),
    ("a,d\nx,1\ny,2\n,3\n", "row 4 looks like a row of totals", 'odd_rows = "keep"', [1, 2, 3]),
    ("a,d\nx,1\ny,2\n,\nProvisional,\n", "row 5 is a note", 'odd_rows = "skip"', [1, 2]),
    ("a,d\n1,Yes\n2,yes\n3,Yes\n", 'row 3, column "d"', "fold_case = true", ["Yes"] * 3),
    ("a,d\n1,Yes\n2,yes\n3,Yes\n", "only in case", "fold_case = false", ["Yes", "yes", "Yes"]),
    ("Who,,Sizes\na,b,d\nx,y,1\n", "row 1 (", "header_row = 2", [1]),
    ("1.5,x\n2.5,y\n", "row 1 looks like data", "header_row = 0", ["x", "y"]),
    ("a,date\nx,45322\n", 'row 2, column "date"', 'types { "date" = "date" }', [date(2024, 1, 31)]),
]


@pytest.mark.parametrize(("text", "place", "option", "values"), AMBIGUOUS)
def test_doubt_names_the_place_and_the_option_that_settles_it(
    text, place, option, values, read, refusal
):
    message = refusal(text)
    assert message.startswith("t.csv: ")
    assert place in message
    assert option in message
    assert list(read(text, option).values())[-1] == values


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('a,b\n1,"x\n2,y\n', "", "row 2 opens a quote"),
        ('a,b,c\n1,"x,3\n2,"y",4\n', "", "row 2 opens a quote"),
        ('a,b\n1,"x "y" z"\n', "", "row 2 opens a quote"),
        ("a,b\nx,1\n\ny,lost\nz,3\n", "", "the header could be row 1"),
        ("a,b\nx,y\nx,y\n\nu,v,w\n", "", "row 5 has 3 cells"),
        ("\n \n", "", "empty"),
        ("a,b\n1,2\n", "header_row = 9", "row 9 is empty"),
        ("a,b\n1,2\n", 'encoding = "klingon"', 'no encoding "klingon"'),
        ("a,b\né,2\n".encode("cp1252"), 'encoding = "utf-8"', "not text in utf-8"),
        ("a,b\n1,2\n", 'separator = "ab"', "cannot be a separator"),
        (bytes(range(256)), "", "t.csv: "),
    ],
)
def test_a_broken_file_is_refused(text, options, cause, refusal):
    assert cause in refusal(text, options)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("c,n\nNA,NA\nNone,1\n?,2\n", {"c": ["NA", "None", None], "n": [None, 1, 2]}),
        ("a,b\n1.234,2.500\n", {"a": [1.234], "b": [2.5]}),
        ("a;b\n1.234;2,5\n", {"a": [1234], "b": [2.5]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("land,2020,2021\nx,1,2\n", {"land": ["x"], "2020": [1], "2021": [2]}),
        ("n\n1,5\n2,25\n", {"n": [1.5, 2.25]}),
        ("n\nx\ny, z\nw\n", {"n": ["x", "y, z", "w"]}),
        ("x^2,y\n1,2\n", {"x^2": [1], "y": [2]}),
        ('a,b\n5" disk,"x\ny"\n', {"a": ['5" disk'], "b": ["x\ny"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\nx,\ny,\n", {"a": ["x", "y"], "b": [None, None]}),
        ("t\n2024-01-31T10:30:00\n", {"t": [datetime(2024, 1, 31, 10, 30)]}),
        ("t\n2024-01-31 10:30:00+02:00\n", {"t": [datetime(2024, 1, 31, 8, 30)]}),
        ("a,b\nsum,1\nx,2\nsum,3\n", {"a": ["sum", "x", "sum"], "b": [1, 2, 3]}),
    ],
)
def test_a_clean_file_raises_no_alarm(text, values, read):
    assert read(text) == values


@pytest.mark.parametrize("encoding", ["cp1250", "windows-1250", "iso-8859-2", "utf-16-be"])
def test_encoding_overrides_the_guess(encoding, read):
    assert read("a,b\nŁódź,1\n".encode(encoding), f'encoding = "{encoding}"')["a"] == ["Łódź"]


def test_the_summary_shows_what_was_read(cli, saved):
    Path("f.mlw").write_text(saved("Sales\n\n" + CLEAN.replace("false\n", "false\n\n")))
    shown = " ".join(cli("run", "f.mlw").output.split())
    for part in ("rows 3", "amount (1 missing)", "date day", '"Sales"', "1 empty row"):
        assert part in shown


class TestLargeFile:
    """The first rows suggest a type, and the last may contradict it."""

    TOP = "n,x,word\n" + "".join(f"{n},{n}.5,plain words\n" for n in range(50_000))

    @pytest.mark.parametrize(
        ("last", "values"),
        [
            ("0,0.25,z", [0, 0.25, "z"]),
            ("007,1e3,z", ["007", 1000, "z"]),
            ("2.5,?,", [2.5, None, None]),
            ('NA,"1,234.5",z\n', [None, 1234.5, "z"]),
        ],
    )
    def test_the_last_row(self, last, values, read):
        found = read(self.TOP + last + "\n")
        assert [column[-1] for column in found.values()] == values
        assert found["x"][:-1] == [n + 0.5 for n in range(50_000)]

    def test_a_clear_column_settles_another(self, read):
        assert read("a\tb\n" + "1.234\t0.5\n" * 120_000)["a"][-1] == 1.234

    @pytest.mark.parametrize("last", ["1,oops,z", "1,2", "n,x,word", "1,2,z,z"])
    def test_a_fault_in_the_last_row(self, last, refusal):
        assert "row 50002" in refusal(self.TOP + last)


words = st.text("ab ,;\"'=+-@\n", max_size=5).map(lambda text: text + "z")


@example(rows=[(",z", ";z"), (";z", "\n;z")])
@given(rows=st.lists(st.tuples(words, words), min_size=1, max_size=5))
def test_written_csv_is_inert_and_reads_back(tmp_path_factory, rows):
    file = io.BytesIO()
    write_csv(pl.DataFrame(rows, ["=a", "b"], orient="row"), file)
    cells = [cell for row in csv.reader(io.StringIO(file.getvalue().decode())) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(file.getvalue())
    frame = csv_reader.read_csv(path, mlw.Reading(quotes=True)).frame
    assert frame.columns == ["=a", "b"]
    assert [tuple(map(str.strip, row)) for row in frame.rows()] == [
        tuple(map(str.strip, row)) for row in rows
    ]


def test_telephone_numbers_stay_text_but_signed_numbers_do_not(read):
    found = read("phone,change\n+441632960000,+5\n+12025550100,-3\n")
    assert found == {"phone": ["+441632960000", "+12025550100"], "change": [5, -3]}


def test_network_addresses_stay_text_and_settle_no_other_column(read):
    found = read("host,load,big\n192.168.100.200,1.234,7\n192.168.100.201,2.345,8\n")
    assert found["host"] == ["192.168.100.200", "192.168.100.201"]
    assert found["load"] == [1.234, 2.345]
    assert read("a;n\nx;1.200.100.200\ny;1.200.100.900\n")["n"] == [1_200_100_200, 1_200_100_900]


def test_the_summary_names_the_option_for_a_file_divided_by_spaces(cli, saved, read):
    spaced = "size kind\n12 small\n340.5 large\n"
    Path("f.mlw").write_text(saved(spaced))
    assert 'say separator = " "' in " ".join(cli("run", "f.mlw").output.split())
    assert read(spaced, 'separator = " "') == {"size": [12, 340.5], "kind": ["small", "large"]}


def test_what_comes_long_after_the_first_rows_still_counts(read, refusal):
    start = "x,n\n" + "0.25,7\n" * 500
    assert read(start + "NA,007\n") == {"x": [0.25] * 500 + [None], "n": ["7"] * 500 + ["007"]}
    assert 'row 502, column "x": "lost" is not a number' in refusal(start + "lost,1\n")


def test_a_file_is_read_once(saved, monkeypatch):
    source, reads, content = saved(CLEAN), [], csv_reader._content
    monkeypatch.setattr(csv_reader, "_content", lambda p: reads.append(p.name) or content(p))
    mlw.run_source(source + source.replace("dataset d", "dataset e") + "let n = len(d) + len(e)")
    assert reads.count("t.csv") == 1


def test_a_csv_loads_no_other_reader(saved):
    heavy = "{'python_calamine', 'chardet', 'dateutil', 'pandas', 'numba'}"
    script = f"import sys, mlflowlang; mlflowlang.run_source({saved(CLEAN)!r})\n"
    script += f"assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_saved_model_reads_a_small_file_as_it_read_the_large(cli, saved):
    rows = "".join(
        f"{day}/03/2024;{day}00,5;{'late' if day > 14 else 'early'}\n" for day in range(1, 29)
    )
    Path("f.mlw").write_text(saved("day;size;y\n" + rows) + 'tree t { data = d, target = "y" }')
    assert cli("run", "f.mlw", "--out", "out").exit_code == 0
    Path("new.csv").write_text("DAY;SIZE\n02/03/2024;1.234\n")
    assert "2024-03-02,1234,early" in cli("predict", "out/t.mlwm", "new.csv").output


@pytest.mark.parametrize("comments", ["# made by x, v2\n", "# made by x, v2\n# more\n"])
def test_a_comment_with_a_comma_is_not_the_header(read, comments):
    assert read(f"{comments}a,b\n1,2\n3,4\n") == {"a": [1, 3], "b": [2, 4]}
    assert read("# of cars,b\n1,2\n3,4\n") == {"# of cars": [1, 3], "b": [2, 4]}


def test_a_title_with_a_comma_points_to_header_row(refusal):
    assert "header_row = 2" in refusal("Staff, March\nname,town,job\nx,y,z\nu,v,w\n")
