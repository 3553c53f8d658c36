"""What differs between two runs, from their folders alone."""

import filecmp
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mlflowlang.engine import records

Change = dict[str, Any]
"""A `name` with `before` and `after`, with `removed` and `added` lines, or with a `change`."""

_NOT_COMPARED = {records.RESULTS, "events.jsonl", "report.html"}
_LARGEST_READ = 1_000_000
"""Of a larger file it is said only whether it changed."""


def differences(first: Path, second: Path) -> dict[str, list[Change]]:
    """By topic, leaving out those in which nothing changed."""
    before, after = _topics(first), _topics(second)
    found = {t: list(_changes("", before[t], after[t])) for t in before if t in after}
    for change in found.get("workflow", []):
        change.update(_in_words(change.pop("before"), change.pop("after"), change["name"]))
    params = {change["name"] for change in found.get("params", [])}
    found["results"] = [change for change in found["results"] if change["name"] not in params]
    found["files"] = list(_file_changes(first, second))
    return {topic: changes for topic, changes in found.items() if changes}


def _topics(folder: Path) -> dict[str, Mapping[str, Any]]:
    record = records.read_record(folder)
    results = records.read_json(folder / records.RESULTS, dict)
    topics: dict[str, Mapping[str, Any]] = {
        "run": {"status": record.status, "only": " ".join(record.only) or None, "seed": record.seed}
    }
    # A folder without a record does not say what it was made from.
    if record.workflow:
        topics |= {"workflow": record.statements, "params": record.params}
        topics |= {"data": record.data, "software": record.software}
    expectations = {found["text"]: found["passed"] for found in results.get("expectations", [])}
    return topics | {"results": results.get("values", {}), "expectations": expectations}


def _changes(name: str, before: Any, after: Any) -> Iterator[Change]:
    if before == after:
        return
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            yield from _changes(f"{name}.{key}" if name else key, before.get(key), after.get(key))
    elif _is_texts(before) and _is_texts(after) and Counter(before) != Counter(after):
        yield _line_changes(name, before, after)
    else:
        yield {"name": name, "before": before, "after": after}


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _line_changes(name: str, before: Iterable[str], after: Iterable[str]) -> Change:
    old, new = Counter(before), Counter(after)
    return {"name": name, "removed": [*(old - new).elements()], "added": [*(new - old).elements()]}


def _in_words(before: Any, after: Any, name: str) -> Change:
    return {"name": name, "change": "changed" if before and after else "new" if after else "gone"}


def _file_changes(first: Path, second: Path) -> Iterator[Change]:
    names = (records.run_files(first) | records.run_files(second)) - _NOT_COMPARED
    for name in sorted(name for name in names if not name.startswith(".")):
        old, new = first / name, second / name
        if old.is_file() and new.is_file():
            if filecmp.cmp(old, new, shallow=False):
                continue
            if old.suffix != ".mlwm" and max(p.stat().st_size for p in (old, new)) < _LARGEST_READ:
                lines = [path.read_text("utf-8-sig", "replace").splitlines() for path in (old, new)]
                if (change := _line_changes(name, *lines))["removed"] or change["added"]:
                    yield change
                    continue
        if old.is_file() or new.is_file():
            yield _in_words(old.is_file(), new.is_file(), name)
