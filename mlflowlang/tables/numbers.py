"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $5 and 15%."""

import polars as pl

_CODE = r"^(0\d|\+\d{9,}$)"
"""A leading zero makes digits a code, as does the plus of a telephone number."""
MEASURED = r"^-?\d+\.\d{10}"
"""No code has so long a fraction, so the zeros of 007.5 in the same column are only padding."""
EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
"""A number whose one mark may be a decimal mark, or may separate thousands."""
DECIMAL_POINT = r"^-?0\.|\.([0-9][0-9]?|[0-9]{4,})$"
"""A dot that cannot separate thousands."""
WITH_EXPONENT = r"^\d+[eE]\d+$"
"""Such as 2E12, which names a well or a room as often as it is a number."""
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_ADDRESS = rf"^{_OCTET}(\.{_OCTET}){{3}}$"
"""Such as 192.168.100.200, which could pass for a number with thousands."""
_FIRST_WORDS = 200
_SPACE = "[ \u00a0\u202f\u2009]"
_CURRENCY = r"[$€£¥₹]"
_UNIT = r"^[-+−]?\d(?:[\d.,\s]*\d)?(\s[\p{L}°][\p{L}°/²³.]{0,11}|[\p{Ll}°][\p{L}/²³]{0,3})$"
_ORDINALS = ("st", "nd", "rd", "th", "s")


def plain(words: pl.Series) -> pl.Series:
    """Numbers as programs write them, and a gap for any other word."""
    whole = words.cast(pl.Int64, strict=False)
    if whole.null_count() == words.null_count():
        return whole
    return words.cast(pl.Float64, strict=False).fill_nan(None)


def parse(words: pl.Series, decimal: str) -> pl.Series:
    """The numbers, given the decimal mark, and a gap for any other word."""
    if decimal == "," and words.str.contains(".", literal=True).any():
        return _decorated(words, decimal)
    bare = plain(words if decimal == "." else words.str.replace(",", ".", literal=True))
    return bare if bare.null_count() == words.null_count() else _decorated(words, decimal)


def unit_of(words: pl.Series) -> str | None:
    """The unit, such as "kg", if every word is a number followed by the same one."""
    units = words.drop_nulls().str.extract(_UNIT).str.strip_chars().unique()
    return units[0] if len(units) == 1 and units[0] not in _ORDINALS else None


def all_match(words: pl.Series, pattern: str) -> bool:
    """Most columns that do not match show it in their first words, so those are tried first."""
    parts = [words.head(_FIRST_WORDS), words] if len(words) > _FIRST_WORDS else [words]
    return all(part.str.contains(pattern).all() for part in parts)


def may_be_ticks(marked: pl.Series, is_comma_separated: bool) -> bool:
    """Whether words with a comma could all list two ticked answers, as "2,3" does."""
    if not all_match(marked, r"^[1-9],([1-9]|1\d)$"):
        return False
    pairs = [tuple(map(int, word.split(","))) for word in marked.unique()]
    # Where decimal commas are usual, it takes several rising pairs to rule out chance.
    is_enough = len(pairs) >= (1 if is_comma_separated else 4)
    return is_enough and all(a < b for a, b in pairs) and any(b != 5 for _, b in pairs)


def are_codes(words: pl.Series, decimal: str | None) -> bool:
    """Whether the digits name things: 007, an address, or more than a number holds exactly."""
    if words.str.contains(_CODE).any():
        return not words.str.contains(MEASURED).any()
    if not decimal and all_match(words, _ADDRESS):
        return True
    is_long = (words.str.len_bytes() > 18).any() and all_match(words, r"^-?\d+$")
    return is_long and plain(words).dtype != pl.Int64


def _decorated(words: pl.Series, decimal: str) -> pl.Series:
    text = words.str.replace("−", "-", literal=True)
    if words.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() == 1:
        text = text.str.replace(rf"\s?{_CURRENCY}\s?", "")
    percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars_end()
    # Brackets or a dash on every number make labels, not debts.
    if not text.str.contains(r"[)-]$").all():
        text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    group = "[,'’]" if decimal == "." else "[.'’]"
    indian = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"\d*|[1-9]\d{{0,2}}(({group}|{_SPACE})\d{{3}})+{indian}"
    valid = text.str.contains(
        rf"^[-+]?(({whole})([{decimal}]\d*)?([eE][-+]?\d+)?|(?i:inf(inity)?))$"
    )
    digits = text.str.replace_all(f"{group}|{_SPACE}", "").str.replace(",", ".", literal=True)
    if percent.any():
        # Moving the point in the text gives the very number that 0.07 would.
        digits = (digits + "e-2").zip_with(percent.fill_null(False), digits)
    return plain(digits.set(~valid.fill_null(False), None))
