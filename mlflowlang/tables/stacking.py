"""Puts the columns of several tables or files end to end."""

from collections.abc import Sequence

import polars as pl

from mlflowlang.diagnostics import Problem, did_you_mean
from mlflowlang.limits import reserve
from mlflowlang.tables.columns import kind_of, match_name


def matched_names(parts: Sequence[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """For each column of the first part, its name in every part. Each part has a label."""
    (first, wanted), found = parts[0], dict[str, list[str]]()
    for label, names in parts:
        present = dict.fromkeys(names)
        matches = {name: match_name(name, present) for name in wanted}
        extra = sorted(present.keys() - set(matches.values()), key=list(names).index)
        for name, own in matches.items():
            if own is None:
                message = f'{label} has no column "{name}", which {first} has'
                raise Problem(
                    message, did_you_mean(name, extra, '"') or "give them the same columns"
                )
            found.setdefault(name, []).append(own)
        if extra:
            message = f'{first} has no column "{extra[0]}", which {label} has'
            raise Problem(message, "give them the same columns")
    return found


def end_to_end(name: str, parts: Sequence[tuple[str, pl.Series]]) -> pl.Series:
    """The parts must be of one kind, but for any that hold only gaps."""
    filled = [(label, part) for label, part in parts if part.count()] or parts[:1]
    first, kind = filled[0][0], kind_of(filled[0][1].dtype)
    for label, part in filled:
        if (other := kind_of(part.dtype)) != kind:
            message = f'"{name}" is {kind} in {first}, but {other} in {label}'
            raise Problem(message, "give them one type with `types`")
    reserve(8.0 * sum(len(part) for _, part in parts), f'column "{name}"')
    typed = [p if p.count() else filled[0][1].clear(len(p)) for _, p in parts]
    try:
        frame = pl.concat([part.to_frame("cells") for part in typed], how="vertical_relaxed")
    except pl.exceptions.PolarsError:
        raise Problem(f'column "{name}" holds lists of several kinds') from None
    return frame.to_series().rechunk().alias(name)
