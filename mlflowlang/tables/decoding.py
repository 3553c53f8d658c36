"""The text of a file."""

import math

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading

# Left to choose among all that it knows, charset-normalizer takes cp1252 for cp1250.
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1253"]


def as_utf8(content: bytes, reading: Reading) -> tuple[bytes, list[str]]:
    """A file's text in UTF-8 without a byte-order mark, and a note if its encoding is a guess."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content,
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
        known = reading.encoding or "UTF-8, UTF-16 or a Western or Greek encoding"
        hint = 'name its encoding, as in encoding = "cp1250"'
        raise Problem(f"this is not text in {known}", hint)
    # A large file that needs no change is not copied.
    text = content if best.encoding == "utf_8" and not best.bom else str(best).encode()
    guessed = not reading.encoding and not best.encoding.startswith("utf")
    return text, [f"the text is read as {best.encoding}; `encoding` names another"] * guessed
