"""The text of a file."""

import re

from mlflowlang.diagnostics import Problem
from mlflowlang.tables.options import Reading
from mlflowlang.tables.questions import Question

_MARGIN = 1.2
"""How many times as likely as any other a reading must be, to be taken without asking."""
_WESTERN_PRIOR = 0.004
"""Added to the score of cp1252. A lone accent scores little more, and is usually Western."""
_LITTLE_EVIDENCE = 0.03
"""Below this score, a reading that differs from the Western one is asked about."""
_WORD = re.compile(r'[^\s,;|"]{1,40}')
_TWO_SCRIPTS = re.compile(r"[A-Za-z][\u0370-\u1dff\u2e80-\uffff][a-z]")
"""Such as "Zьrich", which is no rival to "Zürich"."""


def decode_text(content: bytes, reading: Reading) -> tuple[str, list[str]]:
    """The text without a byte-order mark, and a note if its encoding is a legacy one."""
    # UTF-16 can pass for UTF-8, but for its zero bytes.
    if not (reading.encoding or b"\0" in content) and (text := _decoded(content, "utf-8")):
        return text, []
    encoding = reading.encoding or _detected(content)
    if (text := _decoded(content, encoding)) is None:
        raise _bad_byte(content, encoding, "correct it, or name the file's own `encoding`")
    if encoding.lower().startswith("utf") or text.isascii():
        return text, []
    sample = next((word[0] for word in _WORD.finditer(text) if not word[0].isascii()), "")
    return text, [f'the text is read as {encoding}, as in "{sample}"; `encoding` names another']


def _decoded(content: bytes, encoding: str) -> str | None:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        return None


def _detected(content: bytes) -> str:
    from chardet import EncodingEra, detect_all

    # chardet scores only 16 KB, in which plain English lines would outvote a few foreign names.
    lines = (line for line in content.splitlines(True) if not line.isascii())
    telling = content if b"\0" in content else b"".join(lines)
    era = EncodingEra.MODERN_WEB
    found = detect_all(telling, True, encoding_era=era, max_bytes=len(content), compat_names=False)
    odds = {each["encoding"]: each["confidence"] for each in found if each["encoding"]}
    if "cp1252" in odds:
        odds["cp1252"] += _WESTERN_PRIOR
    ranked = sorted(odds, key=odds.__getitem__, reverse=True)
    texts = ((name, text) for name in ranked if (text := _decoded(content, name)) is not None)
    best, text = next(texts, ("utf-8", ""))
    if best.startswith("utf"):
        return best
    as_utf8 = content.decode(errors="replace")
    bad = as_utf8.count("\ufffd")
    good = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - bad
    if not bad:
        return "utf-8"
    if good >= bad or (good and best == "cp1252"):
        hint = f'save it all as UTF-8 or, if none of it is, say encoding = "{best}"'
        raise _bad_byte(content, "utf-8", hint)
    rivals = [name for name in ranked if odds[name] * _MARGIN >= odds[best]]
    rivals += ["cp1252"] if odds[best] < _LITTLE_EVIDENCE else []
    # Lines that end in a bare carriage return come from a Mac, whose encoding is not a web one.
    for rival in ["mac_roman"] if b"\r" in content and b"\n" not in content else rivals:
        if (other := _decoded(content, rival)) not in (None, text):
            pairs = zip(_WORD.findall(text), _WORD.findall(other or ""), strict=False)
            one, two = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
            if not _TWO_SCRIPTS.search(two):
                message = f'the encoding is unclear: "{one}" in {best} is "{two}" in {rival}'
                raise Question(message, {"encoding": best}, {"encoding": rival})
    return best


def _bad_byte(content: bytes, encoding: str, hint: str) -> Problem:
    before = content.decode(encoding, "replace").partition("\ufffd")[0]
    lines = re.split(r"\r\n?|\n", before)
    place = f'row {len(lines)}, after "{lines[-1][-20:]}"'
    return Problem(f"{place}: the next byte is not text in {encoding}", hint)
