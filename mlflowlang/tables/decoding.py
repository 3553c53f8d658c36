"""The text of a file."""

import codecs
import re

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading

# Left to choose among all that it knows, charset-normalizer takes cp1252 for cp1250.
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1253"]
_CHUNK = 1 << 20
_HINT = 'name its encoding, as in encoding = "cp1250"'


def decode_text(content: bytes, reading: Reading) -> str:
    """The text of a file, for readers of text formats."""
    return as_utf8(content, reading)[0].decode()


def as_utf8(content: bytes, reading: Reading) -> tuple[bytes, list[str]]:
    """The text in UTF-8 without a byte-order mark, and a note if its encoding was guessed."""
    if not reading.encoding and _is_utf8(content):
        return content.removeprefix(codecs.BOM_UTF8), []
    encoding = reading.encoding or _detected(content)
    try:
        text = content.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise Problem(f'there is no encoding "{encoding}"', _HINT, at="encoding") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Problem(f"line {line} is not {encoding} text", _HINT) from None
    guessed = not reading.encoding and not encoding.startswith("utf")
    return text, [f"the text is read as {encoding}; `encoding` names another"] * guessed


def _is_utf8(content: bytes) -> bool:
    if content.count(b"\0", 0, 1000) * 20 > min(len(content), 1000):
        return False  # UTF-16 without its mark.
    if content.isascii():
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(content), _CHUNK):
            decoder.decode(content[start : start + _CHUNK], start + _CHUNK >= len(content))
    except UnicodeDecodeError:
        return False
    return True


def _detected(content: bytes) -> str:
    from charset_normalizer import from_bytes

    if b"\0" not in content[:1000]:
        # Only the words with other letters tell encodings apart, and a table may have few.
        words = re.findall(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*", content)
        content = b" ".join(list(dict.fromkeys(words))[:2000])
    best = from_bytes(content, cp_isolation=_CANDIDATES, threshold=1.0).best()
    if best is None:
        raise Problem("this is not text in UTF-8, UTF-16 or a Western or Greek encoding", _HINT)
    return best.encoding
