"""What polars does not tell about the bytes of a delimited file."""

import mmap
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

import mlflowlang as mlw

Text = bytes | mmap.mmap
CODE = r"^0[0-9]([^-/:]|$)"
"""A cell that `survey` counts as a code. Dates and times cannot pass for numbers."""
_BLOCK = 1 << 18
"""So many bytes, and the masks made of them, stay in a core's cache."""
_TELEPHONE = re.compile(rb"\+\d{9}")


class Tally(NamedTuple):
    found: int
    marks: frozenset[str]
    """Those that it was asked to look for, and saw."""


class Survey(NamedTuple):
    has_inner_quote: bool
    """A quote that is at neither end of a cell, nor doubled. polars may drop those."""
    codes: int
    """At least the number of cells such as 007, which polars would read as 7 if asked to."""


def tally(text: Text, start: int, character: str, marks: str = "") -> Tally:
    """Counts a character, several times as fast as `bytes.count`, and notes `marks` on the way."""
    everything = np.frombuffer(text, np.uint8)

    def within(first: int, last: int) -> Tally:
        found, unseen = 0, list(marks)
        for at in range(first, last, 2 * _BLOCK):
            end = min(at + 2 * _BLOCK, last)
            found += int(np.count_nonzero(everything[at:end] == ord(character)))
            unseen = [mark for mark in unseen if text.find(mark.encode(), at, end) < 0]
        return Tally(found, frozenset(marks).difference(unseen))

    if len(text) - start < 32 * _BLOCK:
        return within(start, len(text))
    middle = (start + len(text)) // 2
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(within, middle, len(text))
        front, back = within(start, middle), pending.result()
    return Tally(front.found + back.found, front.marks | back.marks)


def survey(text: Text, start: int, separator: str, *, quotes: bool, codes: bool) -> Survey:
    """One pass from `start` on, for what is asked."""
    everything, mark, found = np.frombuffer(text, np.uint8), ord(separator), 0
    for at in range(start, len(text), _BLOCK):
        end = at + _BLOCK
        if quotes and _has_inner_quote(everything[at : end + 2], mark):
            return Survey(True, found)
        if codes:
            found += _leading_zeros(everything, at, mark)
            found += text.find(b"+", at, end) >= 0 and bool(_TELEPHONE.search(text, at, end + 9))
    if sys.platform != "win32" and isinstance(text, mmap.mmap):
        text.madvise(mmap.MADV_DONTNEED)  # polars reads its own copy.
    return Survey(False, found)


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
