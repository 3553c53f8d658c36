"""Scores genomes: cheap formulas in chunks, costly ones once each and on the workers."""

import hashlib
import math
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.compiled import goal_of
from mlw_ga.equalities import Equalities
from mlw_ga.kernels import ranking
from mlw_ga.population import VIOLATION, Genomes, Population, part, pooled, size_of, take
from mlw_ga.problem import ProblemOptions

REMEMBERED = 1_000_000
FAILURES_LISTED = 1000
_CHUNK_BYTES = 1 << 18
"""Small enough for a formula's intermediate arrays to stay in the processor's cache."""
_FEWEST_IN_CHUNK = 256
_KEY_BYTES = 16


class Scorer:
    def __init__(self, ga: ProblemOptions, context: mlw.Context) -> None:
        self.goal = goal_of(ga)
        self.equalities = Equalities(ga)
        self.context = context
        self.is_costly = self.goal.is_costly()
        self.remembers = self.is_costly and not ga.noisy
        self.chunk = max(_FEWEST_IN_CHUNK, _CHUNK_BYTES // ga.genome_bytes)
        longest = max(gene.length for gene in ga.genes.values())
        self.multipliers = np.random.PCG64(0).random_raw(longest) | np.uint64(1)
        self.memory: dict[bytes, bytes] = {}
        """The scores of costly genomes, by their digests, oldest first."""
        self.evaluations, self.limit = 0, ga.evaluation_limit
        self.unscored = 0
        """The evaluations that gave no finite fitness, failures included."""
        self.failed = 0
        self.failures: list[tuple[Genomes, str]] = []

    def score(self, genomes: Genomes) -> Population:
        self.equalities.meet(genomes)
        scores = self._recalled(genomes) if self.remembers else self._computed(genomes)
        for genotypes in genomes.values():
            words = genotypes.view(np.uint8 if genotypes[0].nbytes % 8 else np.uint64)
            ranking.add_fingerprints(words, self.multipliers, scores)
        return Population(genomes, scores)

    def score_each(self, groups: list[Genomes]) -> list[Population]:
        """Score several groups as one batch."""
        if len(groups) == 1:
            return [self.score(groups[0])]
        scored = self.score(pooled(groups))
        edges = accumulate(map(size_of, groups), initial=0)
        return [scored.part(start, end) for start, end in pairwise(edges)]

    def _computed(self, genomes: Genomes) -> Array:
        size = size_of(genomes)
        if self.limit and size > (room := self.limit - self.evaluations):
            # Those that the limit leaves unscored are ranked last.
            scores = np.zeros((size, self.goal.width))
            scores[room:, VIOLATION] = np.inf
            scores[:room] = self._computed(part(genomes, 0, room)) if room else 0
            return scores
        if self.is_costly:
            scores = self._in_chunks(genomes, _tapering(size, self.context.workers))
        elif size > self.chunk:
            scores = self._in_chunks(genomes, [*range(0, size, self.chunk), size])
        else:
            scores = self.goal.assess(genomes)[0]
        self.evaluations += size
        self.unscored += ranking.count_unscored(scores)
        return scores

    def _in_chunks(self, genomes: Genomes, edges: list[int]) -> Array:
        chunks = [part(genomes, start, end) for start, end in pairwise(edges)]
        apply = self.context.map if self.is_costly else map
        assessed = list(apply(partial(type(self.goal).assess, self.goal), chunks))
        for chunk, (_, errors) in zip(chunks, assessed, strict=True):
            self.failed += len(errors)
            for row in sorted(errors)[: FAILURES_LISTED - len(self.failures)]:
                self.failures.append((take(chunk, np.array([row])), errors[row]))
        return np.concatenate([scores for scores, _ in assessed])

    def _recalled(self, genomes: Genomes) -> Array:
        whole = np.hstack([genotypes.view(np.uint8) for genotypes in genomes.values()])
        keys = [hashlib.blake2b(row, digest_size=_KEY_BYTES).digest() for row in whole]
        if len(self.memory) > REMEMBERED:
            self.memory = dict(islice(self.memory.items(), REMEMBERED // 2, None))
        if new := {key: row for row, key in enumerate(keys) if key not in self.memory}:
            scores = self._computed(take(genomes, np.array(list(new.values()))))
            self.memory.update(zip(new, _as_bytes(scores), strict=True))
        known = bytearray().join([self.memory[key] for key in keys])
        return np.frombuffer(known).reshape(len(keys), -1)

    def state(self) -> dict[str, Any]:
        return {
            "counts": [self.evaluations, self.unscored, self.failed],
            "failures": self.failures,
            "keys": np.frombuffer(b"".join(self.memory), np.uint8).reshape(-1, _KEY_BYTES),
            "scores": np.frombuffer(b"".join(self.memory.values())).reshape(-1, self.goal.width),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.evaluations, self.unscored, self.failed = state["counts"]
        self.failures = list(state["failures"])
        self.memory = dict(zip(_as_bytes(state["keys"]), _as_bytes(state["scores"]), strict=True))


def _tapering(size: int, workers: int) -> list[int]:
    """The edges of ever smaller chunks: few to send, and yet the workers finish together."""
    edges = [0]
    while (left := size - edges[-1]) > 0:
        edges.append(edges[-1] + (left if workers == 1 else math.ceil(left / (2 * workers))))
    return edges


def _as_bytes(rows: Array) -> list[bytes]:
    return [row.tobytes() for row in rows]
