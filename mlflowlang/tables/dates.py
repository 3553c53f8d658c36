"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 and 31 Jan 2024, with any time."""

import datetime
import re

import polars as pl

from mlflowlang.diagnostics import Problem

DAY_FIRST, MONTH_FIRST = ORDERS = ("day first", "month first")
MOMENT = pl.Datetime("us")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_PARTS = (
    r"^(?:[a-z]{3,9},\s)?(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ])\s?"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]\s?(?<c>\d{4}|\d{1,2})"
    r"(?:(?:t|,?\s)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s?(?<half>[ap]m)?"
    r"\s?(?:z|utc|gmt|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_LAST_SHORT_YEAR = 49
_SERIAL_OF_1970 = 25_569
_SERIAL_OF_2050 = 54_789
_DATE_NAME = re.compile(r"(?i)(^|[\W_])date($|[\W_])|^day$")
_BIRTH_NAME = re.compile(r"(?i)birth|born|\bdob\b")
_YEARS_AHEAD = 5
_ISO_FORMATS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{mark}%H:%M:%S{fraction}" for fraction in ("", "%.f") for mark in " T"),
)
"""polars is several times as fast at a format of fixed length."""


def parse(words: pl.Series, order: str, written_as: str | None = None) -> pl.Series:
    """The dates, and a gap for any other word. Times with an offset are given in UTC."""
    first = words.drop_nulls().head(1)
    fitting = (each for each in _ISO_FORMATS if by_format(first, each).count())
    known = by_format(words, written_as or next(fitting, _ISO_FORMATS[0]))
    if known.null_count() > words.null_count():
        known = known.fill_null(_spelled(words, order))
    return tidy(known)


def by_format(words: pl.Series, written_as: str) -> pl.Series:
    try:
        moments = words.str.to_datetime(written_as, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        hint = 'write it like "%d/%m/%Y" or "%m/%d/%y %H:%M"'
        raise Problem(f'"{written_as}" is not a date format', hint, at="date_format") from None
    # %Y also takes the 24 of 24-01-31, as the year 24.
    return moments.dt.replace_time_zone(None).set((moments.dt.year() < 1000).fill_null(False), None)


def order_of(written_as: str) -> str:
    return DAY_FIRST if 0 <= written_as.find("%d") < written_as.find("%m") else MONTH_FIRST


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Dates from 20240131, or from a spreadsheet's count of days; a gap for other numbers."""
    compact = by_format(numbers.cast(pl.Int64, strict=False).cast(pl.String), "%Y%m%d")
    compact = compact.set((numbers < 10_000_000).fill_null(False), None)
    days = numbers.set(~numbers.is_between(10_000, 80_000).fill_null(False), None)
    seconds = ((days - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    return tidy(compact.fill_null((seconds * 1_000_000).cast(MOMENT)))


def are_serials(name: str, column: pl.Series) -> bool:
    """Whether a column is named as a date, and holds what a spreadsheet's days would be."""
    if not (_DATE_NAME.search(name) and column.dtype.is_numeric() and column.count()):
        return False
    return column.is_between(_SERIAL_OF_1970, _SERIAL_OF_2050).all()


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name) or _BIRTH_NAME.search(name))


def have_short_years(words: pl.Series, written_as: str | None) -> pl.Series:
    if written_as and "%y" in written_as:
        return by_format(words, written_as).is_not_null()
    return ~words.str.contains(r"^[^:]*\d{4}").fill_null(True)


def from_year(moments: pl.Series, short: pl.Series, first_year: int) -> pl.Series:
    """With the two-digit years moved into the hundred years from `first_year`."""
    years = (first_year - moments.dt.year() + 99) // 100 * 100 * short
    return moments.dt.offset_by(years.cast(pl.String) + "y")


def last_likely_year(name: str) -> int:
    """After this, a century earlier is as likely."""
    return datetime.date.today().year + (0 if _BIRTH_NAME.search(name) else _YEARS_AHEAD)


def tidy(moments: pl.Series) -> pl.Series:
    """Moments in UTC without a zone or, if all are at midnight, dates."""
    if getattr(moments.dtype, "time_zone", None):
        moments = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    moments = moments.cast(MOMENT)
    days = moments.cast(pl.Date)
    return days if (days.cast(MOMENT) == moments).all() else moments


def _spelled(words: pl.Series, order: str) -> pl.Series:
    a, b, c, mark, half = map(pl.col, ("a", "b", "c", "mark", "half"))
    year_first = a.str.contains(r"^\d{4}$")
    a_named, b_named = a.is_in(list(_MONTHS)), b.is_in(list(_MONTHS))
    day_first = b_named | (~a_named & (order == DAY_FIRST))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(year_first | day_first).then(b).otherwise(a)
    day = pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)
    # 1.2.10 is a version, and 10 11 12 a list.
    full = (year.str.len_bytes() == 4) | (
        (year.str.len_bytes() == 2)
        & (a_named | b_named | (mark == "/") | ((a + b).str.len_bytes() == 4))
    )
    valid = full & (a_named | b_named | (mark != " "))
    number = year.cast(pl.Int32, strict=False)
    century = (
        pl.when(number > 99).then(0).when(number > _LAST_SHORT_YEAR).then(1900).otherwise(2000)
    )
    month = month.replace({name: str(n) for name, n in _MONTHS.items()})
    date = pl.format("{}-{}-{}", number + century, month, day).str.to_date("%Y-%m-%d", strict=False)

    def count(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    hour = pl.when(half.is_null()).then(count("hour")).otherwise(count("hour") % 12)
    hour += 12 * (half == "pm").fill_null(False)
    offset = count("zone_hour") * 60 + count("zone_minute")
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    seconds = (hour * 60 + count("minute") - offset) * 60 + count("second")
    valid &= (count("hour") <= 24) & (count("minute") < 60) & (count("second") <= 60)
    moment = date.cast(MOMENT) + (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    parts = words.str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    return parts.select(pl.when(valid).then(moment)).to_series()
