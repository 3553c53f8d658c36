import hashlib
import json
import re
import shutil
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright
from support import PENGUINS, PENGUINS_CSV, ROOT, error_of

import mlflowlang as mlw

GALLERY = [ROOT / "tests/report/gallery.py"]
GALLERY_FIGURES = 9
AWKWARD = '<img src=x onerror=alert(1)></style>$a^$ "δένδρο" & {{ 7 * 7 }}'
TREE = PENGUINS + 'tree t { data = penguins, target = "species" }\n'


def report_of(source, **keywords):
    mlw.run_source(source, out="out", report=True, **keywords)
    with open("out/report.html", encoding="utf-8") as file:
        return file.read()


def words_of(html):
    parser, words = HTMLParser(), []
    parser.handle_data = words.append
    parser.feed(html.partition("</style>")[2])
    return " ".join(" ".join(words).split())


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1200, 375])
def test_chromium_shows_every_figure_with_no_error_or_request(width, browser, folder):
    source = (ROOT / "workflows/tour.mlw").read_text("utf-8")
    source += f"gallery odd {{ word = {json.dumps(AWKWARD + 'w' * 200)} }}"
    run = mlw.run_source(source, base=ROOT / "workflows", plugins=GALLERY, out="out", report=True)
    page, noise = browser.new_page(viewport={"width": width, "height": 800}), []
    address = (folder / "out/report.html").as_uri()
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: noise.append(event))
    page.on("request", lambda request: request.url == address or noise.append(request.url))
    page.goto(address)
    assert noise == []
    for section in run.sections:
        figures = page.locator(f"#block-{section.name} figure").all()
        assert len(figures) == len(list(section.block.figures(section.result)))
        assert all(figure.bounding_box()["height"] > 40 for figure in figures)
    assert page.locator("#block-odd figure").count() == GALLERY_FIGURES
    assert page.locator("#block-species .tree .box").count() > run["species"].leaves
    assert page.locator("img").count() == 0
    assert AWKWARD in page.locator("#block-odd h4").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_it_opens_with_the_answers_and_ends_with_how_to_repeat_it(cli, folder):
    (folder / "f.mlw").write_text(TREE + "param n = 1\nevaluate cv { learner = t }\nexpect n > 5")
    assert cli("run", "f.mlw", "--report", "--seed", "7", "--set", "n=2").exit_code == 1
    words = words_of((folder / "runs/f/report.html").read_text("utf-8"))
    parts = [
        "accuracy",
        "✗ n > 5 n is 2",
        "Confusion matrix",
        "What uses what",
        "mlw run f.mlw --seed 7 --set n=2 --report",
        f"mlflowlang {mlw.__version__}",
        f"penguins.csv {hashlib.sha256(PENGUINS_CSV.read_bytes()).hexdigest()}",
    ]
    positions = [words.index(part) for part in parts]
    assert positions == sorted(positions)
    assert str(folder) not in words


def test_huge_figures_are_summarised(folder):
    html = report_of("gallery g { size = 100_000 }", plugins=GALLERY)
    assert len(html.encode()) < 2_000_000
    assert html.count("<figure") == GALLERY_FIGURES + 1
    assert "Showing 41 of 100,000 nodes" in html


def test_many_large_blocks_stay_under_five_megabytes(folder):
    blocks = [f'gallery g{n} {{ size = 300, word = "{"δ" * 900}" }}' for n in range(30)]
    html = report_of("\n".join(blocks), plugins=GALLERY)
    assert len(html.encode()) < 5_000_000
    assert "left out, to keep this file small" in html


def test_a_long_curve_keeps_its_spikes():
    from mlw_report.plots import extremes

    y = mlw.values.from_python([0.0] * 100_000)
    y[31_415], y[77_777] = 5, -5
    kept = extremes(y)
    assert len(kept) < 1000
    assert {31_415, 77_777} <= set(kept)


def test_a_broken_figure_costs_only_itself(folder):
    html = report_of("gallery g { broken = true }", plugins=GALLERY)
    assert html.count("cannot be shown") == 1
    assert html.count("<figure") == GALLERY_FIGURES + 1


def test_a_plugin_can_draw_the_report_and_its_fault_costs_no_result(folder):
    mine = SimpleNamespace(mlw_draw=mlw.hookimpl(lambda report: f"{1 / report.values['a']}"))
    assert report_of("let a = 2", plugins=[mine]) == "0.5"
    assert "is not written" in error_of("let a = 0", plugins=[mine], out="out", report=True)
    assert json.loads((folder / "out/results.json").read_text())["values"] == {"a": 0}


def test_any_classifier_of_two_numbers_gets_its_decision_boundary():
    from mlflowlang.sdk.boundary import decision_boundary

    rows = {"x": [0, 1, 2, 3, 7, 8, 9, 10], "y": [1, 5] * 4, "side": [*"llllrrrr"]}
    run = mlw.run_source('dataset d {}\ntree t { data = d, target = "side" }', data={"d": rows})
    (figure,) = decision_boundary(run.sections[1].block, run.sections[1].result)
    regions = figure.regions
    assert {regions.groups[code] for code in regions.cells[:, regions.x < 3].flat} == {"l"}
    assert {regions.groups[code] for code in regions.cells[:, regions.x > 7].flat} == {"r"}
    assert "Decision boundary" in run._repr_html_()


def test_a_notebook_gets_fragments_whose_styles_stay_inside_them():
    run = mlw.run_source(TREE + "evaluate cv { learner = t }")
    whole, one = run._repr_html_(), run["cv"]._repr_html_()
    assert "Confusion matrix" in whole
    assert "Confusion matrix" in one
    assert ("block-t" in whole, "block-t" in one, "<html" in whole) == (True, False, False)
    (styles,) = re.findall(r"<style.*?>(.*?)</style>", whole, re.DOTALL)
    selectors = re.findall(r"^\s*(\S.*?) \{", styles, re.MULTILINE)
    assert all(selector.startswith((".mlw", "@media")) for selector in selectors)
