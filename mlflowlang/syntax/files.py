"""The text of a workflow file."""

from pathlib import Path

from mlflowlang.diagnostics import Problem, Source
from mlflowlang.limits import SOURCE_CHARACTERS, size_text


def source_of(text: str, file: str = "<source>") -> Source:
    return Source(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), file)


def read_source(path: Path) -> Source:
    try:
        if (size := path.stat().st_size) > 4 * SOURCE_CHARACTERS:
            raise Problem(f'"{path}" is {size_text(size)}, too large for a workflow')
        return source_of(path.read_text("utf-8"), str(path))
    except OSError as error:
        raise Problem(f'cannot read "{path}": {error.strerror}') from error
    except UnicodeError as error:
        raise Problem(f'"{path}" is not UTF-8 text', "save it as UTF-8") from error
