"""What polars does not tell about the bytes of a delimited file."""

import mmap
import re
import sys
from random import Random
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw

Text = bytes | mmap.mmap
CODE = r"^0[0-9]([^-/:]|$)"
"""A cell that `survey` counts as a code. Dates and times cannot pass for numbers."""
_BLOCK = 1 << 18
"""So many bytes, and the masks made of them, stay in a core's cache."""
_WINDOWS, _WINDOW = 512, 512
_TELEPHONE = re.compile(rb"\+\d{9}")


class Survey(NamedTuple):
    has_quote: bool
    has_inner_quote: bool
    """A quote that is at neither end of a cell, nor doubled. polars may drop those."""
    has_apostrophe: bool
    codes: int
    """At least the number of cells such as 007, which polars would read as 7 if asked to."""


def survey(text: Text, start: int, separator: str, *, count_codes: bool) -> Survey:
    """One pass from `start` on. Counting codes takes most of its time."""
    everything, mark = np.frombuffer(text, np.uint8), ord(separator)
    has_quote = has_inner_quote = has_apostrophe = False
    codes = 0
    for at in range(start, len(text), _BLOCK):
        end = at + _BLOCK
        if not has_inner_quote and text.find(b'"', at, end + 1) >= 0:
            has_quote = True
            has_inner_quote = _has_inner_quote(everything[at : end + 2], mark)
        has_apostrophe = has_apostrophe or text.find(b"'", at, end) >= 0
        if count_codes:
            codes += _leading_zeros(everything, at, mark)
            codes += text.find(b"+", at, end) >= 0 and bool(_TELEPHONE.search(text, at, end + 9))
    if sys.platform != "win32" and isinstance(text, mmap.mmap):
        text.madvise(mmap.MADV_DONTNEED)  # polars reads its own copy.
    return Survey(has_quote, has_inner_quote, has_apostrophe, codes)


def count(text: Text, start: int, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    everything = np.frombuffer(text, np.uint8)
    blocks = (everything[at : at + _BLOCK] for at in range(start, len(text), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def about_lines(text: Text) -> float:
    """An estimate from random places, so that no layout of the file is always missed."""
    places = Random().choices(range(len(text)), k=_WINDOWS)
    seen = sum(text[at : at + _WINDOW].count(b"\n") for at in places)
    return (seen + 1) * len(text) / (_WINDOWS * _WINDOW)


def _has_inner_quote(block: mlw.Array, separator: int) -> bool:
    is_quote = block == ord('"')
    is_edge = is_quote | (block == separator)
    is_edge |= block == ord("\n")
    is_edge |= block == ord("\r")
    return bool((is_quote[1:-1] > (is_edge[:-2] | is_edge[2:])).any())


def _leading_zeros(everything: mlw.Array, at: int, separator: int) -> int:
    block = everything[at : at + _BLOCK + 2]
    before, after = block[:-2], block[2:]
    # Spaces, quotes, line ends and the comma all come before the minus sign.
    found = before < ord("-")
    if separator >= ord("-"):
        found |= before == separator
    found &= block[1:-1] == ord("0")
    found &= after >= ord("0")
    if separator > ord("9"):
        found &= after <= ord("9")
    if not found.any():
        return 0
    places = at + np.flatnonzero(found)
    goes_on = np.ones(256, bool)
    goes_on[[mark for mark in b"-/:" if mark != separator]] = False
    is_digit = everything[places + 2] <= ord("9")
    return int(np.count_nonzero(is_digit & goes_on[everything.take(places + 3, mode="clip")]))
