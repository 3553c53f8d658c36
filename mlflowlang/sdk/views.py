"""What blocks show, described as plain data. The terminal and the report do the drawing.

Pass all the data: whoever draws it cuts or thins what is too large to read.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlflowlang.tables.columns import Array
from mlflowlang.tables.table import Table

Numbers = Array | Sequence[float]


class Facts(NamedTuple):
    """Labelled values, the most important first."""

    values: Mapping[str, Any]
    title: str = ""


class Lines(NamedTuple):
    """Lines of text, such as rules. The terminal shows the first `rows`."""

    lines: Sequence[str]
    title: str = ""
    rows: int = 12


class Listing(NamedTuple):
    """A table. The terminal shows the first `rows`."""

    table: Table
    title: str = ""
    rows: int = 8


View = Facts | Lines | Listing
"""What a block's `summary` and `explanation` yield."""


class Curves(NamedTuple):
    """Lines over a shared x axis."""

    title: str
    x_label: str
    y_label: str
    x: Numbers
    series: Mapping[str, Numbers]
    dashed: tuple[str, ...] = ()
    """The series that are only references, such as a bound or chance."""
    log_y: bool = False


class Points(NamedTuple):
    """A scatter plot, coloured by `groups` if they are given."""

    title: str
    x_label: str
    y_label: str
    x: Numbers
    y: Numbers
    groups: Sequence[Any] | None = None
    level: float | None = None
    """Where to draw a horizontal reference line."""
    regions: "Regions | None" = None


class Regions(NamedTuple):
    """The group that each cell of a grid falls in, shaded behind `Points`."""

    x: Numbers
    y: Numbers
    cells: Array
    """Positions in `groups`, of shape (len(y), len(x))."""
    groups: Sequence[Any]


class Bars(NamedTuple):
    """One horizontal bar for each label. Several series are stacked."""

    title: str
    x_label: str
    labels: Sequence[Any]
    series: Mapping[str, Numbers]
    spread: Numbers | None = None


class Wheel(NamedTuple):
    """Shares of a whole."""

    title: str
    labels: Sequence[Any]
    shares: Numbers


class Heatmap(NamedTuple):
    """A matrix as shaded cells. With labels on both sides, small ones show their values."""

    title: str
    cells: Array
    x_label: str = ""
    y_label: str = ""
    columns: Sequence[Any] | None = None
    rows: Sequence[Any] | None = None
    hexagonal: bool = False
    """Odd rows are shifted right by half a cell."""
    marks: Sequence[Sequence[str]] | None = None
    """Text for each cell, instead of its value."""


class Patterns(NamedTuple):
    """Small pictures of -1, 1 and NaN, in labelled rows such as "before" and "after"."""

    title: str
    rows: Mapping[str, Sequence[Array]]


class Diagram(NamedTuple):
    """A tree of boxes. Box 0 is the root, and a parent comes before its children."""

    title: str
    boxes: Sequence[str]
    """Each box's text, which may have several lines."""
    parents: Sequence[int]
    """-1 for the root."""
    edges: Sequence[str]
    """The label of the edge into each box."""
    groups: Sequence[Any] | None = None
    """Boxes of one group share a colour; None leaves a box plain."""
    sizes: Numbers | None = None
    """How much each box matters, such as its rows. A large tree keeps those that matter most."""


class Network(NamedTuple):
    """Units in layers, left to right. Links refer to units by their position over all layers."""

    title: str
    layers: Sequence[Sequence[str]]
    links: Sequence[tuple[int, int, float]]
    """From, to and weight."""


class Picture(NamedTuple):
    """A finished drawing. It is shown as an image, so nothing in it can run or load."""

    title: str
    svg: str
    description: str = ""
    """For those who cannot see it."""


Figure = Curves | Points | Bars | Wheel | Heatmap | Patterns | Diagram | Network | Picture
"""What a block's `figures` yields."""
