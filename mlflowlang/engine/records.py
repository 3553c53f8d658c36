"""The two hidden files in which a run's folder says what it holds and where it came from."""

import dataclasses
import datetime
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MANIFEST = ".mlw-files"
"""Lists the files that a run wrote, which are the only ones that a later run may remove."""
RECORD = ".mlw-run"
RESULTS = "results.json"
FORMAT_VERSION = 1
_FORMAT = "mlflowlang run"


@dataclass(frozen=True)
class Record:
    """Later versions of the format only add fields, so any release can read those it knows."""

    number: int = 0
    finished: str = ""
    """In ISO 8601, with its time zone."""
    workflow: str = ""
    """Its file, relative to the folder that holds the output folder."""
    status: str = "unknown"
    only: list[str] = field(default_factory=list)
    seed: int | None = None
    params: dict[str, Any] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was read, and a digest of each table given in Python."""
    statements: dict[str, str] = field(default_factory=dict)
    """A digest of the text of each."""
    software: dict[str, str] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether every block of the workflow finished."""
        return self.status in ("done", "unmet") and not self.only


def write_record(folder: Path, record: Record) -> None:
    document = {"format": _FORMAT, "version": FORMAT_VERSION, **dataclasses.asdict(record)}
    (folder / RECORD).write_text(json.dumps(document, indent=1) + "\n", "utf-8")


def read_record(folder: Path) -> Record:
    """A folder from before runs had records, or whose record is damaged, gives what it can."""
    document, blank = read_json(folder / RECORD, dict), Record(seed=0)
    if document.get("format") == _FORMAT:
        known = vars(blank).items()
        return Record(**{k: document[k] for k, v in known if type(document.get(k)) is type(v)})
    results = read_json(folder / RESULTS, dict)
    written = datetime.datetime.fromtimestamp((folder / MANIFEST).stat().st_mtime, datetime.UTC)
    return Record(
        finished=written.isoformat(timespec="seconds"),
        status="done" if results.get("ok") else "unknown",
        seed=results.get("seed"),
    )


def holds_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def run_files(folder: Path) -> set[str]:
    """The names of what a run wrote there."""
    return {*map(str, read_json(folder / MANIFEST, list)), MANIFEST, RECORD}


def user_files(folder: Path) -> list[Path]:
    """The files and folders that somebody put beside a run's."""
    written = run_files(folder)
    return sorted(path for path in folder.iterdir() if path.name not in written)


def read_json(path: Path, kind: type) -> Any:
    """An empty `kind` if the file is missing, damaged or of another kind."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        return kind()
    return content if isinstance(content, kind) else kind()
