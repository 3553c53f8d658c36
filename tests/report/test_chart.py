"""`chart`, read back from its SVG."""

import base64
from xml.etree import ElementTree

import pytest
from support import error_of

import mlflowlang as mlw

JOBS = """dataset jobs { columns {
  job = ["<b>$1$", "two", "three", "lost"], lane = ["m10", "m2", "m2", "m2"]
  day = ["Tue", "Mon", "Wed", "Mon"], start = [0, 0, 2, none], end = [4, 3, 6, 7]
} }
"""


def places(options):
    """Where each text is written."""
    svg = mlw.run_source(f"{JOBS}chart c {{ data = jobs, {options} }}")["c"]["svg"]
    texts = ElementTree.fromstring(svg).iterfind(".//{*}text[@x]")
    return {text.text: (float(text.get("x")), float(text.get("y"))) for text in texts}


def test_overlapping_bars_get_tracks_of_their_own():
    at = places('kind = "gantt", x = "start", until = "end", y = "lane", label = "job"')
    assert at["two"][1] < at["m2"][1] < at["three"][1] < at["<b>$1$"][1]
    assert at["<b>$1$"][0] == pytest.approx(at["2"][0])
    assert at["three"][0] == pytest.approx(at["4"][0])
    assert "lost" not in at


def test_a_grid_has_its_days_in_order_and_lists_those_who_share_a_cell():
    at = places('kind = "grid", x = "day", y = "lane", label = "job"')
    assert at["Mon"][0] < at["Tue"][0] < at["Wed"][0]
    assert at["two"][0] == at["lost"][0] == pytest.approx(at["Mon"][0])
    assert at["two"][1] < at["three"][1] < at["lost"][1]


@pytest.mark.parametrize("kind", ["line", "points", "path", "bars"])
def test_a_label_is_beside_its_mark(kind):
    at = places(f'kind = "{kind}", x = "start", y = "end", label = "job", colour = "lane"')
    assert at["three"][1] < at["<b>$1$"][1] < at["two"][1]
    assert at["m2"][1] < at["m10"][1]


def test_it_is_in_the_folder_and_the_report(cli, folder):
    (folder / "flow.mlw").write_text(
        JOBS + 'chart c { data = jobs, kind = "histogram", x = "start" }'
    )
    assert "left out 1 row" in cli("run", "flow.mlw", "--report").output
    drawing = (folder / "runs/flow/c.svg").read_text("utf-8").encode()
    assert base64.b64encode(drawing) in (folder / "runs/flow/report.html").read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('kind = "gantt", x = "start", y = "lane"', '"gantt" needs `until`'),
        (
            'kind = "gantt", x = "end", until = "start", y = "lane"',
            "ends at 0, before its start, 4",
        ),
        ('kind = "path", x = "job", y = "end"', '`x` needs numbers here, but "job" is text'),
        ('kind = "bars", x = "lane", y = "end"', 'several rows for the bar "m2"'),
        ('x = "strat", y = "end"', 'did you mean "start"'),
    ],
)
def test_refusals(options, words):
    assert words in error_of(f"{JOBS}chart c {{ data = jobs, {options} }}")
