"""The kinds of gene."""

import datetime
import math
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.draws import random_bits

Count = Annotated[int, Field(ge=1)]
Size = Count | Annotated[list[Count], Field(min_length=1, max_length=3)]
# Operators work in floats, which hold whole numbers exactly up to about 9e15.
Whole = Annotated[int, Field(ge=-(10**15), le=10**15)]
_FEW_VALUES = 10
_SIZE = "How many, or a count for each of up to three axes."
_LOW = "The least value; a list gives one for each position."
_HIGH = "The greatest value; a list gives one for each position."


def _shape(size: int | list[int] | None) -> tuple[int, ...]:
    return () if size is None else (size,) if isinstance(size, int) else tuple(size)


def _cells(value: Any, shape: tuple[int, ...]) -> list[Any]:
    """The items of a value that must have this shape, row by row."""
    if not shape:
        return [value]
    if not isinstance(value, list) or len(value) != shape[0]:
        raise mlw.Problem(
            f"expected a list of {mlw.text.counted(shape[0], 'item')}, not {mlw.text.show(value)}",
            "`initial` takes a list with one value of the gene for each individual",
        )
    return [cell for item in value for cell in _cells(item, shape[1:])]


def _numbers(value: Any, shape: tuple[int, ...], low: Any, high: Any, whole: bool) -> Array:
    cells = _cells(value, shape)
    for cell, least, most in np.broadcast(np.fromiter(cells, object), low, high):
        if not isinstance(cell, int | float) or not least <= cell <= most or (whole and cell % 1):
            kind = "a whole number" if whole else "a number"
            raise mlw.Problem(
                f"{mlw.text.show(cell)} is not {kind} from {least:.15g} to {most:.15g}"
            )
    return np.array(cells, np.int64 if whole else float)


def is_plain(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float | str | datetime.date | None)


def _spelled_bits(text: str, length: int) -> Array:
    digits = "".join(text.split())
    if len(digits) != length or set(digits) - {"0", "1"}:
        raise mlw.Problem(
            f"{mlw.text.show(text)} is not {mlw.text.counted(length, 'bit')}, each 0 or 1"
        )
    return np.array([digit == "1" for digit in digits])


class Bits(mlw.Gene):
    """A list, or a matrix, of booleans."""

    size: Size = Field(description=_SIZE)

    @property
    def coding(self) -> mlw.Coding:
        return "bits"

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.size)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return np.zeros(self.length), np.ones(self.length)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return random_bits((count, self.length), rng)

    def encode(self, value: Any) -> Array:
        if isinstance(value, list) and all(isinstance(row, str) for row in value):
            value = "".join(value)
        if isinstance(value, str):
            return _spelled_bits(value, self.length)
        return _numbers(value, self.shape, 0, 1, whole=True).astype(bool)


class _Bounded(mlw.Gene):
    low: Any
    high: Any
    size: Size | None = Field(None, description=f"{_SIZE} By default that of the bounds.")
    log: bool = Field(False, description="Search on a log scale, for bounds that are far apart.")

    @model_validator(mode="after")
    def _bounds_agree(self) -> Self:
        mlw.reserve(16 * math.prod(_shape(self.size)), "these genes", at="size")
        try:
            low, high = np.broadcast_arrays(np.array(self.low, float), np.array(self.high, float))
            fits = low.size > 0 and np.broadcast_shapes(low.shape, self.shape) == self.shape
        except ValueError:
            fits = False
        if not fits:
            message = "the bounds do not match each other, or `size`, in length"
            raise mlw.Problem(message, "give one bound for all positions, or one for each")
        if (wrong := low > high).any():
            pair = f"{low[wrong][0]:.15g} is above {high[wrong][0]:.15g}"
            raise mlw.Problem(f"the bounds are the wrong way round: {pair}", "the low one is first")
        if max(-low.min(), high.max()) > 1e300:
            raise mlw.Problem("the bounds must lie between -1e300 and 1e300")
        if self.log and low.min() <= 0:
            raise mlw.Problem("a log scale needs bounds above 0", at="log")
        return self

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.size) or np.broadcast_shapes(np.shape(self.low), np.shape(self.high))

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The bounds of each number in its value."""
        low, high = (np.full(self.shape, bound, float).ravel() for bound in (self.low, self.high))
        return low, high

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        low, high = self.limits
        return (np.log(low), np.log(high)) if self.log else (low, high)

    def _from_log(self, genotypes: Array) -> Array:
        return np.asarray(np.exp(genotypes).clip(*self.limits))


class Integer(_Bounded):
    """A whole number between two inclusive bounds, or a list or matrix of them."""

    low: Whole | list[Whole] | list[list[Whole]] = Field(description=_LOW)
    high: Whole | list[Whole] | list[list[Whole]] = Field(description=_HIGH)

    @property
    def coding(self) -> mlw.Coding:
        return "real" if self.log else "integer"

    def decode(self, genotypes: Array) -> Array:
        whole = np.rint(self._from_log(genotypes)).astype(np.int64) if self.log else genotypes
        return super().decode(whole)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        if self.log:
            return rng.uniform(*self.bounds, (count, self.length))
        low, high = (bound.astype(np.int64) for bound in self.limits)
        return rng.integers(low, high, (count, self.length), endpoint=True)

    def encode(self, value: Any) -> Array:
        numbers = _numbers(value, self.shape, *self.limits, whole=True)
        return np.log(numbers) if self.log else numbers


class Real(_Bounded):
    """A number between two inclusive bounds, or a list or matrix of them."""

    low: float | list[float] | list[list[float]] = Field(description=_LOW)
    high: float | list[float] | list[list[float]] = Field(description=_HIGH)
    size: Size | None = Field(None, description=f"{_SIZE} By default that of the bounds.")
    bits: int | None = Field(
        None, ge=1, le=52, description="Code each number in so many bits, first bit highest."
    )
    gray: bool = Field(False, description="Use a Gray code, where neighbours differ in one bit.")

    @model_validator(mode="after")
    def _gray_has_bits(self) -> Self:
        if self.gray and not self.bits:
            raise mlw.Problem("a Gray code needs `bits`", "add bits = 16", at="gray")
        if self.log and self.bits:
            raise mlw.Problem("a log scale cannot be coded in `bits`", "leave one out", at="log")
        return self

    @property
    def coding(self) -> mlw.Coding:
        return "bits" if self.bits else "real"

    @property
    def length(self) -> int:
        return math.prod(self.shape) * (self.bits or 1)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return (np.zeros(self.length), np.ones(self.length)) if self.bits else super().bounds

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        if self.bits:
            return random_bits((count, self.length), rng)
        return self._between(rng.random((count, self.length)))

    def decode(self, genotypes: Array) -> Array:
        if self.bits:
            digits = genotypes.reshape(len(genotypes), self.length // self.bits, self.bits)
            digits = np.logical_xor.accumulate(digits, axis=2) if self.gray else digits
            genotypes = self._between(digits @ 2 ** np.arange(self.bits)[::-1] / (2**self.bits - 1))
        return super().decode(self._from_log(genotypes) if self.log else genotypes)

    def encode(self, value: Any) -> Array:
        if self.bits and isinstance(value, str):
            return _spelled_bits(value, self.length)
        low, high = self.limits
        numbers = _numbers(value, self.shape, low, high, whole=False)
        if not self.bits:
            return np.log(numbers) if self.log else numbers
        shares = (numbers - low) / np.where(high > low, high - low, 1)
        codes = np.rint(shares * (2**self.bits - 1)).astype(np.int64)
        codes = codes ^ (codes >> 1) if self.gray else codes
        return np.ravel(codes[:, None] >> np.arange(self.bits)[::-1] & 1 == 1)

    def _between(self, shares: Array) -> Array:
        low, high = self.limits if self.bits else self.bounds
        return np.asarray((low * (1 - shares) + high * shares).clip(low, high))


class Choice(mlw.Gene):
    """One of the listed values, or a list or matrix of them."""

    values: list[Any] = Field(min_length=1, description="Numbers, text, lists or records.")
    size: Size | None = Field(None, description=_SIZE)

    @model_validator(mode="after")
    def _plain(self) -> Self:
        if not is_plain(self.values):
            hint = "choose a position with integer(0, n), and pick with it: [a, b][position]"
            raise mlw.Problem(
                "a choice cannot be a block, a table or an operator", hint, at="values"
            )
        return self

    @property
    def coding(self) -> mlw.Coding:
        return "choice"

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.size)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return np.zeros(self.length), np.full(self.length, len(self.values) - 1.0)

    @cached_property
    def _array(self) -> Array:
        return np.asarray(mlw.values.from_python(self.values))

    @property
    def is_ragged(self) -> bool:
        """Whether its values differ in shape, so that no empty batch can stand for them."""
        return type(mlw.values.batch_of(self._array)) is not mlw.Batch

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.integers(len(self.values), size=(count, self.length))

    def decode(self, genotypes: Array) -> Array:
        return np.asarray(self._array[genotypes.reshape(len(genotypes), *self.shape)])

    def encode(self, value: Any) -> Array:
        cells = _cells(value, self.shape)
        for cell in cells:
            if cell not in self.values:
                raise mlw.Problem(
                    f"{mlw.text.show(cell)} is not one of {mlw.text.show(self.values)}"
                )
        return np.array([self.values.index(cell) for cell in cells])


def within_bounds(numbers: Array, gene: mlw.Gene, positions: Array | slice = slice(None)) -> Array:
    """The nearest values that the gene can hold at these positions."""
    low, high = gene.bounds
    numbers = numbers.clip(low[positions], high[positions])
    return numbers if gene.coding == "real" else np.rint(numbers).astype(np.int64)


def has_few_values(gene: mlw.Gene) -> bool:
    """Small whole numbers are often labels, whose order means nothing."""
    low, high = gene.bounds
    return gene.coding == "choice" or (gene.coding == "integer" and max(high - low) < _FEW_VALUES)
