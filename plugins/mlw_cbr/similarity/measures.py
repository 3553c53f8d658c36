"""Similarity measures for numbers and categories."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

import mlflowlang as mlw
from mlflowlang import Array

_FAR_OUT = 3
"""Tukey's fence, in interquartile ranges."""
_PLAIN = (str, int, float, bool)
_NOT_DATES = ("number", "text", "boolean")


class Equal(mlw.Measure):
    """1 for the same value, else 0."""

    def score(self, query: Any, values: Array) -> Array:
        return np.asarray(values == query, float)

    def falloff(self) -> mlw.Falloff:
        return mlw.Falloff("threshold", 0.0, 0.0)


class _OfDistance(mlw.Measure):
    column_kinds = ("number", "date")

    prefer: Literal["less", "more"] | None = Field(
        None, description="Cases on this side of the query score 1."
    )

    def _sided(
        self, shape: Literal["linear", "gaussian", "threshold"], width: float
    ) -> mlw.Falloff:
        below, above = (math.inf if self.prefer == side else width for side in ("less", "more"))
        return mlw.Falloff(shape, below, above)

    def score(self, query: Any, values: Array) -> Array:
        from mlw_cbr.retrieval.scan import falloff_scores

        falloff = self.falloff()
        assert falloff, "the measure is not fitted"
        return falloff_scores(falloff, query, values)


class Linear(_OfDistance):
    """Falls evenly from 1 to 0 as the difference grows to `range`. Dates differ by days."""

    range: float | None = Field(None, gt=0, description="By default the column's, less outliers.")

    def fit(self, values: Array) -> Self:
        return self if self.range else self.model_copy(update={"range": _usual_range(values)})

    def falloff(self) -> mlw.Falloff | None:
        return self._sided("linear", self.range) if self.range else None


class Gaussian(_OfDistance):
    """A bell around the query: 0.61 at a difference of `scale`, and 0.14 at twice that."""

    scale: float | None = Field(
        None, gt=0, description="By default a quarter of the column's range, less outliers."
    )

    def fit(self, values: Array) -> Self:
        return self if self.scale else self.model_copy(update={"scale": _usual_range(values) / 4})

    def falloff(self) -> mlw.Falloff | None:
        return self._sided("gaussian", self.scale) if self.scale else None


class Threshold(_OfDistance):
    """1 if the difference is at most `within`, else 0."""

    within: float = Field(ge=0, description="The largest difference that still matches.")

    def falloff(self) -> mlw.Falloff:
        # In floats, 1.1 - 1.0 is a little over 0.1.
        return self._sided("threshold", self.within * (1 + 1e-12))


def _usual_range(values: Array) -> float:
    """The span of the values that are not far out; 1 if there is none."""
    is_finite = np.isfinite(values)
    sample = values.copy() if is_finite.all() else values[is_finite]
    if not len(sample):
        return 1.0
    last = len(sample) - 1
    # Where most values are the same, the quartiles meet, and wider pairs are tried.
    for tail in (last // 4, last // 20, last // 100, 0):
        sample.partition(tail)
        low = sample[tail]
        sample[tail:].partition(last - 2 * tail)
        high = sample[last - tail]
        if not mlw.learning.is_constant(low, high):
            reach, below, above = _FAR_OUT * (high - low), sample[:tail], sample[last - tail :]
            return float(
                above[above <= high + reach].max() - below[below >= low - reach].min(initial=low)
            )
    return 1.0


class Indexed(mlw.Measure):
    """A measure that prepares the values once for many queries."""

    @abstractmethod
    def scorer(self, values: Array) -> Callable[[Array], Array]: ...

    def score(self, query: Any, values: Array) -> Array:
        return np.asarray(self.scorer(values)(np.array([query], values.dtype))[0])


class _OfListed(Indexed):
    """Compares the values that it lists by their places. Any other is only like itself."""

    column_kinds = _NOT_DATES

    @property
    @abstractmethod
    def _places(self) -> dict[Any, int]: ...

    @abstractmethod
    def _scores_from(self, place: int) -> Array:
        """The similarity of the value at this place to that at every place."""

    def scorer(self, values: Array) -> Callable[[Array], Array]:
        places = np.array([self._places.get(value, -1) for value in values.tolist()], np.intp)

        def row(query: Any) -> Array:
            if query not in self._places:
                return np.asarray(values == query, float)
            return np.asarray(np.append(self._scores_from(self._places[query]), 0.0)[places])

        return lambda queries: np.array([row(query) for query in queries.tolist()])

    def unknown(self, values: Array) -> list[Any]:
        return [value for value in values.tolist() if value not in self._places]


class Ordinal(_OfListed):
    """Steps along a scale: 1 for none, 0 from one end to the other."""

    values: list[Any] = Field(min_length=2, description="The scale, in order.")

    @field_validator("values")
    @classmethod
    def _each_once(cls, values: list[Any]) -> list[Any]:
        if not all(isinstance(value, _PLAIN) for value in values):
            raise mlw.Problem("a scale lists single values: text, numbers or booleans")
        value, times = Counter(values).most_common(1)[0]
        if times > 1:
            raise mlw.Problem(f"{mlw.text.show(value)} is on the scale twice")
        return values

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.values)}

    def _scores_from(self, place: int) -> Array:
        count = len(self.values)
        return np.asarray(1 - np.abs(np.arange(count) - place) / (count - 1))


class Cyclic(Ordinal):
    """Steps the short way round a circle, as of months: 1 for none, 0 for the opposite side."""

    def _scores_from(self, place: int) -> Array:
        count = len(self.values)
        steps = np.abs(np.arange(count) - place)
        return np.asarray(1 - np.minimum(steps, count - steps) / (count // 2))


class PairTable(_OfListed):
    """Similarities listed pair by pair. Other pairs are 1 if equal, else 0."""

    pairs: list[list[Any]] | mlw.Table = Field(
        description="Each is [query value, case value, similarity]; or a table of three columns."
    )
    symmetric: bool = Field(True, description="Whether each pair also holds the other way round.")

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        _ = self._listed
        return self

    @cached_property
    def _listed(self) -> dict[Any, dict[Any, float]]:
        pairs = self.pairs.frame.rows() if isinstance(self.pairs, mlw.Table) else self.pairs
        listed: dict[Any, dict[Any, float]] = {}
        for number, pair in enumerate(pairs):
            at = ("pairs", number)
            is_triple = len(pair) == 3 and all(isinstance(part, _PLAIN) for part in pair)
            if not is_triple or isinstance(pair[2], str) or not 0 <= pair[2] <= 1:
                raise mlw.Problem("a pair is [a, b, similarity from 0 to 1]", at=at)
            asked, held, similarity = pair
            if asked == held and similarity != 1:
                raise mlw.Problem("a value's similarity to itself is always 1", at=at)
            if listed.setdefault(asked, {}).setdefault(held, similarity) != similarity:
                raise mlw.Problem("this pair already has another similarity", at=at)
        for asked, held, similarity in pairs:
            mirrored = listed.setdefault(held, {})
            if self.symmetric:
                mirrored.setdefault(asked, similarity)
        return listed

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self._listed)}

    @cached_property
    def _rows(self) -> list[dict[Any, float]]:
        return list(self._listed.values())

    def _scores_from(self, place: int) -> Array:
        scores = np.zeros(len(self._places))
        for held, similarity in self._rows[place].items():
            scores[self._places[held]] = similarity
        scores[place] = 1
        return scores

    def unknown(self, values: Array) -> list[Any]:
        return []

    @property
    def values(self) -> Container[Any]:
        """Those that are in any pair."""
        return self._places


class Taxonomy(_OfListed):
    """Closeness in a hierarchy (Wu and Palmer): `2 * depth(common) / (depth(a) + depth(b))`."""

    tree: dict[str, Any] | mlw.Table = Field(
        description="Nested records of lists, or a table with the columns `child` and `parent`."
    )

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        with mlw.located("tree"):
            _ = self._lineages
        return self

    @cached_property
    def _parents(self) -> dict[Any, Any]:
        if isinstance(self.tree, mlw.Table):
            links = list(zip(self.tree.series("child"), self.tree.series("parent"), strict=True))
        else:
            links = list(_links(self.tree, None))
        parents: dict[Any, Any] = {}
        for child, parent in links:
            if child is not None and parents.setdefault(child, parent) != parent:
                raise mlw.Problem(f"{mlw.text.show(child)} is in two places of the taxonomy")
        if not parents:
            raise mlw.Problem("the taxonomy is empty")
        return {parent: None for _, parent in links if parent is not None} | parents

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self._parents)}

    @cached_property
    def _lineages(self) -> Array:
        """For each value, the places of its ancestors from the top down, itself, and then -1."""
        paths = []
        for value in self._parents:
            path: dict[int, None] = {}
            while value is not None:
                if self._places[value] in path:
                    raise mlw.Problem(f"{mlw.text.show(value)} is its own ancestor in the taxonomy")
                path[self._places[value]] = None
                value = self._parents[value]
            paths.append(list(path)[::-1])
        lineages = np.full((len(paths), max(map(len, paths))), -1, np.int32)
        for lineage, places in zip(lineages, paths, strict=True):
            lineage[: len(places)] = places
        return lineages

    @cached_property
    def _depths(self) -> Array:
        return np.asarray((self._lineages >= 0).sum(axis=1))

    def _scores_from(self, place: int) -> Array:
        depth = self._depths[place]
        common = (self._lineages[:, :depth] == self._lineages[place, :depth]).sum(axis=1)
        return np.asarray(2 * common / (depth + self._depths))


def _links(branch: Any, parent: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(branch, dict):
        for name, below in branch.items():
            yield name, parent
            yield from _links(below, name)
    elif isinstance(branch, list):
        for item in branch:
            yield from _links(item, parent)
    elif isinstance(branch, _PLAIN):
        yield branch, parent
    else:
        raise mlw.Problem(
            f"a taxonomy holds records, lists and values, not {mlw.text.show(branch)}"
        )
