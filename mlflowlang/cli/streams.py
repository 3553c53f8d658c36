"""Output for a terminal or a file whose encoding lacks some characters, such as cp1252."""

import codecs
import sys

_HANDLER = "mlflowlang.spell_out"
_SPELLINGS = {
    "✓": "ok",
    "✗": "FAILED",
    "→": "->",
    "←": "<-",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "−": "-",
    "–": "-",
    "…": "...",
    "×": "x",
    "±": "+/-",
    "─": "-",
    "│": "|",
    "├": "|",
    "└": "`",
}


def spell_out_missing_characters() -> None:
    """Our own signs get a plain spelling, and any other character an escape that loses nothing."""
    codecs.register_error(_HANDLER, _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors=_HANDLER)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    missing = error.object[error.start : error.end]
    return "".join(_SPELLINGS.get(sign) or ascii(sign)[1:-1] for sign in missing), error.end
