"""The text of a file."""

import math
import re
from codecs import BOM_UTF8
from mmap import mmap
from typing import TypeVar

import numpy as np

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading

Content = TypeVar("Content", bytes, mmap)
# Left to choose among all that it knows, charset-normalizer takes cp1252 for cp1250.
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1253"]
_GREEK_WORD = re.compile(rb"[\xb8-\xfe](?<![A-Za-z\xb8-\xfe].)[\xc0-\xfe]{2,}+(?![A-Za-z])")
"""No Western word is all accents. A table has too few words for the library to tell the two."""
_STRETCH = 1 << 20
_TO_WHOLE_CHARACTER = re.compile(rb"(?:....)*?[\0-\x7f]{4}", re.S)
"""Whichever form of Unicode it is, a character ends there."""


def as_utf8(
    content: Content, reading: Reading, *, keep_mark: bool = False
) -> tuple[Content | bytes, list[str]]:
    """A file's text in UTF-8 without a byte-order mark, and a note if its encoding is a guess.

    If it needs no change, it is the same object, and only a sample of it has been checked:
    `read_file` reports the `UnicodeDecodeError` of a reader that decodes the rest. `keep_mark`
    leaves the mark on a file that is UTF-8 already, which saves a copy.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(
        _sample(content),
        cp_isolation=[reading.encoding] if reading.encoding else _CANDIDATES,
        # Tables look messy, and their English headers say nothing of the language of their cells.
        threshold=math.inf if reading.encoding else 2.0,
        language_threshold=1.0,
        steps=32,
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    best = min(matches, key=lambda match: (match.encoding != "utf_8", match.chaos), default=None)
    if best is None:
        raise not_text(reading.encoding or "UTF-8, UTF-16 or a Western or Greek encoding")
    if best.encoding == "utf_8":
        return content[len(BOM_UTF8) :] if best.bom and not keep_mark else content, []
    encoding, notes = best.encoding, []
    if not reading.encoding and not encoding.startswith("utf"):
        encoding = "cp1253" if _GREEK_WORD.search(content) else "cp1252"
        notes.append(f"the text is read as {encoding}; `encoding` names another")
    try:
        return str(content, encoding).removeprefix("\ufeff").encode(), notes
    except UnicodeError:
        raise not_text(encoding) from None


def _sample(content: bytes | mmap) -> bytes:
    """The first stretch that is not all ASCII, since only that can tell encodings apart."""
    codes = np.frombuffer(content, np.uint8)
    for start in range(0, len(codes), _STRETCH):
        if codes[start : start + _STRETCH].max() >= 128:
            rest = _TO_WHOLE_CHARACTER.match(content, start + _STRETCH, start + 2 * _STRETCH)
            return content[start : rest.end() if rest else None]
    return content[:4096]


def not_text(encoding: str) -> Problem:
    return Problem(
        f"this is not text in {encoding}", 'name its encoding, as in encoding = "cp1250"'
    )
