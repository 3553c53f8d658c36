"""The options of `chart`."""

from typing import Literal

from pydantic import Field

import mlflowlang as mlw

_MEASURES = ("number", "date")
_NEEDS: dict[str, dict[str, tuple[str, ...]]] = {
    "line": {"x": (), "y": _MEASURES},
    "points": {"x": (), "y": ()},
    "bars": {"x": ()},
    "histogram": {"x": _MEASURES},
    "path": {"x": ("number",), "y": ("number",)},
    "gantt": {"x": _MEASURES, "until": _MEASURES, "y": ()},
    "grid": {"x": (), "y": ()},
}
"""The columns that each kind must have, and their types if not just any will do."""
_UNUSED = {"histogram": ("y", "label")}


class ChartOptions(mlw.Options):
    data: mlw.Table = Field(description="The rows to draw.")
    kind: Literal["line", "points", "bars", "histogram", "path", "gantt", "grid"] = Field(
        "points", description="What each row becomes."
    )
    x: mlw.Column = Field(description='Across the page. In "gantt", where each bar starts.')
    y: mlw.Column | None = Field(
        None, description='Up the page; the lanes of "gantt" and "grid". "bars" without it counts.'
    )
    until: mlw.Column | None = Field(None, description='In "gantt", where each bar ends.')
    colour: mlw.Column | None = Field(None, description="A colour, or a line, for each value.")
    label: mlw.Column | None = Field(None, description="Text to write at each row's mark.")
    title: str = Field("", description="Written above it.")

    def check_columns(self, checker: mlw.Checker) -> None:
        needs, data = _NEEDS[self.kind], self.data
        unused = [*_UNUSED.get(self.kind, ()), *(["until"] if "until" not in needs else [])]
        for option in ("x", "y", "until", "colour", "label"):
            name, kinds = getattr(self, option), needs.get(option)
            if name is None:
                if kinds is not None:
                    checker.error(f'"{self.kind}" needs `{option}`', at="kind")
            elif option in unused:
                checker.error(f'"{self.kind}" has no use for `{option}`', at=option)
            elif data.kind(name) == "list" or (kinds and data.kind(name) not in kinds):
                wanted = " or ".join(f"{kind}s" for kind in kinds or ["single value"])
                message = f'`{option}` needs {wanted} here, but "{name}" is {data.kind(name)}'
                checker.error(message, at=option)
        if self.kind == "gantt" and self.until and data.kind(self.x) != data.kind(self.until):
            checker.error("`x` and `until` must be both numbers or both dates", at="until")
        if self.kind == "bars" and self.y and "number" not in map(data.kind, (self.x, self.y)):
            checker.error("bars need numbers in `y`; without `y` they count rows", at="y")
