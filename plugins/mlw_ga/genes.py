"""The kinds of gene."""

import math
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

import mlflowlang as mlw

Count = Annotated[int, Field(ge=1)]


def _shape(size: int | list[int] | None) -> tuple[int, ...]:
    return () if size is None else (size,) if isinstance(size, int) else tuple(size)


class Bits(mlw.Gene):
    """A list, or a matrix, of booleans."""

    size: Count | list[Count] = Field(description="How many, or [rows, columns].")

    @property
    def coding(self) -> str:
        return "bits"

    @property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.size)

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def bounds(self) -> tuple[mlw.Array, mlw.Array]:
        return np.zeros(self.length, bool), np.ones(self.length, bool)

    def sample(self, count: int, rng: np.random.Generator) -> mlw.Array:
        return random_bits((count, self.length), rng)


class Real(mlw.Gene):
    """A number between two bounds, or a list or matrix of them."""

    low: float = Field(description="The least value.")
    high: float = Field(description="The greatest value.")
    size: Count | list[Count] | None = Field(None, description="How many, or [rows, columns].")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise mlw.Problem("the bounds are the wrong way round", "write real(low, high)")
        return self

    @property
    def coding(self) -> str:
        return "real"

    @property
    def shape(self) -> tuple[int, ...]:
        return _shape(self.size)

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def bounds(self) -> tuple[mlw.Array, mlw.Array]:
        return np.full(self.length, self.low), np.full(self.length, self.high)

    def sample(self, count: int, rng: np.random.Generator) -> mlw.Array:
        return rng.uniform(self.low, self.high, (count, self.length))


def random_bits(shape: tuple[int, ...], rng: np.random.Generator) -> mlw.Array:
    count = math.prod(shape)
    words = rng.bit_generator.random_raw(count // 64 + 1)
    return np.unpackbits(words.view(np.uint8), count=count).view(bool).reshape(shape)
