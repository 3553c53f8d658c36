"""Genes that arrange items. Each is held as a permutation, so its operators suit them all."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.genes import Count, is_plain

Items = Count | Annotated[list[Any], Field(min_length=1)]
Amount = Annotated[int, Field(ge=0)]
_ITEMS = "A list of values, which may repeat, or a count n for 0 to n - 1."


class Arrangement(mlw.Gene):
    """In a genotype, the numbers below `count` are items, and any others are markers."""

    @property
    def given(self) -> int | list[Any]:
        raise NotImplementedError

    @model_validator(mode="after")
    def _single_values(self) -> Self:
        mlw.reserve(64 * self.length, "these genes")
        given = self.given
        if isinstance(given, list) and (
            not is_plain(given) or any(isinstance(item, list | dict | None) for item in given)
        ):
            hint = "arrange their positions, and look the rest up"
            raise mlw.Problem("each item must be one number, text or date", hint)
        return self

    @property
    def coding(self) -> mlw.Coding:
        return "permutation"

    @property
    def count(self) -> int:
        return self.given if isinstance(self.given, int) else len(self.given)

    @property
    def is_plain_order(self) -> bool:
        """Whether its value is its genotype."""
        return False

    @cached_property
    def pool(self) -> Array:
        """The value of each item."""
        given = self.given
        return np.arange(given) if isinstance(given, int) else mlw.values.from_python(given)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return np.zeros(self.length), np.full(self.length, self.length - 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        genotypes = np.tile(np.arange(self.length), (count, 1))
        return rng.permuted(genotypes, axis=1, out=genotypes)

    def lists(self, genotype: Array) -> list[Array]:
        """The items of each of its lists."""
        return [genotype]

    def joined(self, lists: list[Array]) -> Array:
        """The inverse of `lists`."""
        return lists[0].copy()

    def _items_of(self, value: Any, fault: str) -> Array:
        """The item that each value stands for. None is used twice."""
        if not isinstance(value, list):
            raise mlw.Problem(
                f"expected a list, not {mlw.text.show(value)}",
                "`initial` takes a list with one value of the gene for each individual",
            )
        free: dict[Any, list[int]] = {}
        for item, cell in reversed(list(enumerate(self.pool.tolist()))):
            free.setdefault(cell, []).append(item)
        items = []
        for cell in value:
            if isinstance(cell, list | dict) or cell not in free:
                raise mlw.Problem(f"{fault}: {mlw.text.show(cell)} is not one of its items")
            if not free[cell]:
                often = "more than once" if len(free) == self.count else "too often"
                raise mlw.Problem(f"{fault}: {mlw.text.show(cell)} comes {often}")
            items.append(free[cell].pop())
        return np.array(items, np.int64)

    def _all_items_of(self, value: Any, fault: str) -> Array:
        items = self._items_of(value, fault)
        if len(items) != self.count:
            wanted = mlw.text.counted(self.count, "item")
            raise mlw.Problem(f"expected a list of {wanted}, not {mlw.text.show(value)}")
        return items


class Permutation(Arrangement):
    """The numbers from 0 to n - 1, or the values of a list, in some order."""

    n: Items = Field(description=_ITEMS)

    @property
    def given(self) -> int | list[Any]:
        return self.n

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count,)

    @cached_property
    def is_plain_order(self) -> bool:
        return isinstance(self.n, int) or self.n == list(range(self.count))

    def decode(self, genotypes: Array) -> Array:
        return genotypes if isinstance(self.n, int) else np.asarray(self.pool[genotypes])

    def encode(self, value: Any) -> Array:
        return self._all_items_of(value, "this is not a permutation")


class Partition(Arrangement):
    """So many ordered lists, possibly empty, that hold each item once."""

    items: Items = Field(description=_ITEMS)
    into: Count = Field(description="How many lists.")

    @property
    def given(self) -> int | list[Any]:
        return self.items

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.into,)

    @property
    def length(self) -> int:
        return self.count + self.into - 1

    def lists(self, genotype: Array) -> list[Array]:
        """The items of each list. A marker ends one."""
        markers = np.flatnonzero(genotype >= self.count)
        return np.split(genotype[genotype < self.count], markers - np.arange(len(markers)))

    def joined(self, lists: list[Array]) -> Array:
        ends = np.cumsum([len(items) for items in lists[:-1]], dtype=np.int64)
        return np.insert(np.concatenate(lists), ends, np.arange(self.count, self.length))

    def decode(self, genotypes: Array) -> Array:
        decoded = np.empty((len(genotypes), self.into), object)
        for row, genotype in zip(decoded, genotypes, strict=True):
            row[:] = np.fromiter((self.pool[items] for items in self.lists(genotype)), object)
        return decoded

    def encode(self, value: Any) -> Array:
        is_lists = isinstance(value, list) and all(isinstance(part, list) for part in value)
        if not is_lists or len(value) != self.into:
            raise mlw.Problem(f"expected {self.into:,} lists, not {mlw.text.show(value)}")
        cells = [cell for part in value for cell in part]
        items = self._all_items_of(cells, "this is not a partition")
        return self.joined(
            np.split(items, np.cumsum([len(part) for part in value[:-1]], dtype=int))
        )


class Subset(Arrangement):
    """Some of the items, in the order in which they are given."""

    items: Items = Field(description=_ITEMS)
    size: Count | Annotated[list[Amount], Field(min_length=2, max_length=2)] = Field(
        description="How many are chosen, or [fewest, most]."
    )

    @model_validator(mode="after")
    def _size_fits(self) -> Self:
        if self.sizes[0] > self.sizes[1]:
            raise mlw.Problem(
                "the sizes are the wrong way round", "the low one is first", at="size"
            )
        if self.sizes[1] > self.count:
            message = f"{self.sizes[1]:,} cannot be chosen from {self.count:,}"
            raise mlw.Problem(message, at="size")
        return self

    @property
    def given(self) -> int | list[Any]:
        return self.items

    @property
    def sizes(self) -> tuple[int, int]:
        return (
            (self.size, self.size) if isinstance(self.size, int) else (self.size[0], self.size[1])
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sizes[:1] if self.length == self.count else ()

    @property
    def length(self) -> int:
        return self.count + (self.sizes[0] < self.sizes[1])

    def lists(self, genotype: Array) -> list[Array]:
        """The chosen items, which come first. The later the marker stands, the more they are."""
        low, high = self.sizes
        size = low + int(genotype.argmax()) * (high - low + 1) // self.length
        return [np.sort(genotype[genotype < self.count][:size])]

    def joined(self, lists: list[Array]) -> Array:
        (chosen,), (low, high) = lists, self.sizes
        order = np.concatenate([chosen, np.setdiff1d(np.arange(self.count), chosen)])
        place = -(-(len(chosen) - low) * self.length // (high - low + 1))
        return np.insert(order, place, self.count) if low < high else order

    def decode(self, genotypes: Array) -> Array:
        low, high = self.sizes
        if low == high:
            return np.asarray(self.pool[np.sort(genotypes[:, :low])])
        return np.fromiter((self.pool[self.lists(row)[0]] for row in genotypes), object)

    def encode(self, value: Any) -> Array:
        chosen, (low, high) = self._items_of(value, "this is not a subset"), self.sizes
        if not low <= len(chosen) <= high:
            raise mlw.Problem(f"{mlw.text.show(value)} does not have the size {self.size}")
        return self.joined([chosen])


def has_uneven_lists(gene: mlw.Gene) -> bool:
    """Whether its lists vary in length, so that no empty batch can stand for them."""
    return isinstance(gene, Partition) or (isinstance(gene, Subset) and gene.length > gene.count)
