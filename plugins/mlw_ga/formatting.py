"""Individuals as the cells of a table."""

from collections.abc import Mapping

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array
from mlw_ga.arrangements import Arrangement
from mlw_ga.options import GaOptions
from mlw_ga.population import VIOLATION, Genomes


def bit_strings(bits: Array) -> list[str]:
    """Each row as text, such as "01101"."""
    text, length = (bits.view(np.uint8) + ord("0")).tobytes().decode(), bits.shape[1]
    return [text[start : start + length] for start in range(0, len(text), length)]


def genotypes(genes: Mapping[str, mlw.Gene], genomes: Genomes) -> list[str]:
    """Each individual as one line of text."""
    columns = {name: _spelled(gene, genomes[name]) for name, gene in genes.items()}
    return [labelled(dict(zip(columns, row))) for row in zip(*columns.values())]  # noqa: B905


def labelled(parts: Mapping[str, str]) -> str:
    """What there is to say of each gene, with their names if there are several."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    return ", ".join(f"{name} = {text}" for name, text in parts.items() if text)


def objectives(ga: GaOptions, scores: Array) -> dict[str, Array]:
    """The value of each objective, missing for the infeasible."""
    costs = np.where(scores[:, [VIOLATION]] == 0, scores[:, -len(ga.objectives) :], np.nan)
    named = zip(ga.objectives.items(), costs.T, strict=True)
    return {name: 0.0 - objective.sign * cost for (name, objective), cost in named}


def _is_recoded(gene: mlw.Gene) -> bool:
    return getattr(gene, "log", False) or (
        isinstance(gene, Arrangement) and not gene.is_plain_order
    )


def _spelled(gene: mlw.Gene, genotypes: Array) -> list[str]:
    if gene.coding == "bits":
        return bit_strings(genotypes)
    if gene.coding == "choice" or _is_recoded(gene):
        values = gene.decode(genotypes)
        return [
            value if isinstance(value, str) else mlw.text.show(value, gene.length + 12)
            for value in values
        ]
    pattern = " ".join(["%.6g" if gene.coding == "real" else "%d"] * gene.length)
    return [pattern % tuple(row.tolist()) for row in genotypes]
