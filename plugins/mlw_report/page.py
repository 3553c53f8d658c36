"""Puts a report together. Jinja escapes everything that is not marked as ours."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

import mlflowlang as mlw
from mlw_report import charts, graphs, texts, trees
from mlw_report.drawing import Drawing, label, shown_of

_ROOM = 3_000_000
"""Bytes for all views and figures. With the limits below, the file stays under 5 MB."""
_MOST_CHAPTERS = 200
_MOST_LISTED = 200
_MOST_SOURCE_PIECES = 20_000


def render(report: mlw.Report) -> str:
    page, origin = _Page(), report.origin
    chapters = report.chapters[:_MOST_CHAPTERS]
    answering = [chapter for chapter in chapters if not chapter.prepares_data] or chapters
    # The words of every block come before any figure in the claim for room.
    words = [page.all(texts.view, texts.not_drawn(chapter)) for chapter in chapters]
    values = page.all(texts.view, [mlw.Facts(report.values, "Values")] if report.values else [])
    figures = [page.all(_drawing, chapter.figures) for chapter in chapters]
    steps = [page.all(texts.view, chapter.explanation) for chapter in chapters]
    sections = list(zip(chapters, words, figures, steps, strict=True))
    parts: dict[str, Any] = {
        "report": report,
        "answers": [(chapter, texts.headline(chapter)) for chapter in answering],
        "values": values,
        "expectations": sorted(report.expectations, key=lambda e: e["passed"])[:_MOST_LISTED],
        "diagnostics": report.diagnostics[:_MOST_LISTED],
        "sections": sorted(sections, key=lambda section: section[0].prepares_data),
        "cut": shown_of(len(chapters), len(report.chapters), "blocks") + page.remark,
    }
    if origin:
        parts["graph"] = _shown(graphs.workflow(origin, [chapter.name for chapter in chapters]))
        parts["source"] = source = _source(origin.source)
        parts["source_note"] = shown_of(len(source), len(origin.source), "lines")
    return _templates().get_template("page.html" if origin else "body.html").render(parts)


class _Page:
    def __init__(self) -> None:
        self.room = _ROOM
        self.remark = ""

    def all(self, draw: Callable[[Any], Drawing], items: Sequence[Any]) -> list[Markup]:
        shown = []
        for item in items:
            if self.room > 0:
                shown.append(self._one(draw, item))
                self.room -= len(shown[-1].encode(errors="replace"))
            if self.room <= 0:
                self.remark = " Some figures and tables are left out, to keep this file small."
                return shown[:-1]
        return shown

    @staticmethod
    def _one(draw: Callable[[Any], Drawing], item: Any) -> Markup:
        try:
            return _shown(draw(item))
        except Exception as error:
            # The figure is a plugin's data. A fault in it must not cost the rest of the page.
            reason = f"cannot be shown: {type(error).__name__}: {error}"
            return _shown(texts.view(mlw.Lines([reason], str(getattr(item, "title", "")))))


def _drawing(figure: mlw.Figure) -> Drawing:
    match figure:
        case mlw.Bars():
            return charts.bars(figure)
        case mlw.Wheel():
            return charts.wheel(figure)
        case mlw.Patterns():
            return charts.patterns(figure)
        case mlw.Picture():
            return charts.picture(figure)
        case mlw.Diagram():
            return trees.tree(figure)
        case mlw.Network():
            return graphs.network(figure)
        case mlw.Heatmap() if charts.is_table(figure):
            return charts.shaded_table(figure)
    from mlw_report import plots

    if isinstance(figure, mlw.Heatmap):
        return plots.shaded_map(figure)
    return plots.curves(figure) if isinstance(figure, mlw.Curves) else plots.points(figure)


def _shown(drawing: Drawing) -> Markup:
    return Markup(_templates().get_template("drawing.html").render(drawing=drawing))


def _source(lines: Sequence[Sequence[tuple[str, str]]]) -> list[list[tuple[str, str]]]:
    kept, pieces, characters = [], 0, 0
    for line in lines:
        pieces += 1 + len(line)
        characters += sum(len(text) for _, text in line)
        if max(pieces, characters / 5) > _MOST_SOURCE_PIECES:
            break
        kept.append([(role, mlw.text.printable(text)) for role, text in line])
    return kept


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mlw_report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: round(value, 2) if isinstance(value, float) else value,
    )
    templates.filters["label"] = label
    return templates
