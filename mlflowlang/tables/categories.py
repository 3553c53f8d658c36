"""Categories that are the same but for how they were typed: Paris, PARIS and "Paris."."""

import unicodedata
from collections.abc import Iterable

_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def key(word: str) -> str:
    """What is left of a word without its letter case, a last full stop or typography."""
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word).translate(_STRAIGHT)
        if any("α" <= letter <= "ω" for letter in word.lower()):
            # Greek capitals are written without accents.
            word = unicodedata.normalize("NFD", word).replace("\u0301", "")
    return word.casefold().removesuffix(".")


def have_twins(words: list[str]) -> bool:
    return len(set(map(key, words))) < len(words)


def respellings(words: Iterable[str], preferred: Iterable[str] = ()) -> dict[str, str]:
    """For each word that has one, the spelling that is preferred or else comes first."""
    first = {key(word): word for word in preferred}
    spelled = {word: first.setdefault(key(word), word) for word in words}
    return {word: usual for word, usual in spelled.items() if word != usual}
