"""How far new rows are from the training rows, by each feature's population stability index."""

from typing import Any

import numpy as np

from mlflowlang.tables.columns import Array
from mlflowlang.tables.rows import Rows
from mlflowlang.tables.schema import Variable

Profile = dict[str, Any]
"""For each feature: its edges or its commonest codes, and how many rows fell in each band."""
_BANDS = 10
_FEWEST_ROWS, _MOST_ROWS = 50, 2_000
_LARGE = 0.25
_BY_CHANCE = 40
"""Between samples of one source the index is chi-squared, of up to 11 degrees, times 1/m + 1/n."""
_MOST_NAMED = 5


def profile_of(rows: Rows) -> Profile:
    if len(rows) < _FEWEST_ROWS:
        return {}
    sample, profile = _sample(rows), {}
    for feature in rows.schema.features:
        values = sample.column(feature)
        if feature.categorical:
            marks = np.sort(np.argsort(-np.bincount(values[values >= 0]), kind="stable")[:_BANDS])
        else:
            known = np.sort(values[np.isfinite(values)])
            marks = np.unique(
                known[np.arange(1, _BANDS if len(known) else 0) * len(known) // _BANDS]
            )
        profile[feature.name] = [marks.tolist(), _counts(feature, values, marks).tolist()]
    return profile


def is_sound(profile: Profile) -> bool:
    return all(
        np.array(marks, float).shape == (len(counts) - 2,)
        and np.array(counts, int).min() >= 0 < sum(counts)
        for marks, counts in profile.values()
    )


def drift_of(profile: Profile, rows: Rows) -> list[str]:
    """A message if the index of any feature is large, and more than chance could make it."""
    if len(rows) < _FEWEST_ROWS:
        return []
    sample, found = _sample(rows), {}
    for feature in rows.schema.features:
        if feature.name in profile:
            marks, before = map(np.array, profile[feature.name])
            now = _counts(feature, sample.column(feature), marks)
            old, new = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, now))
            index = float(((new - old) * np.log(new / old)).sum())
            if index > _LARGE + _BY_CHANCE * (1 / before.sum() + 1 / now.sum()):
                found[feature.name] = index
    worst = sorted(found, key=lambda name: -found[name])
    named = [f'"{name}" ({found[name]:.2f})' for name in worst[:_MOST_NAMED]]
    named += [f"{len(worst) - _MOST_NAMED:,} more"] * (len(worst) > _MOST_NAMED)
    message = "these rows have drifted from the training rows, by population stability index"
    return [f"{message}: {', '.join(named)}"] if found else []


def _sample(rows: Rows) -> Rows:
    """The same rows every time. Even steps could fall in with a period of the table."""
    if len(rows) <= _MOST_ROWS:
        return rows
    return rows.take(np.random.default_rng(0).integers(len(rows), size=_MOST_ROWS))


def _counts(feature: Variable, values: Array, marks: Array) -> Array:
    """A band for each mark, one for all other values, and one for gaps."""
    bands = np.searchsorted(marks, values)
    if feature.categorical:
        bands[~np.isin(values, marks)] = len(marks)
    bands[values == -1 if feature.categorical else np.isnan(values)] = len(marks) + 1
    return np.bincount(bands, minlength=len(marks) + 2)
