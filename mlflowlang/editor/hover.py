"""What the word under the cursor means, as Markdown."""

import json
import re
from contextlib import suppress

from mlflowlang.checking.instance import Instance
from mlflowlang.editor.analysis import Analysis
from mlflowlang.editor.place import Place, table_of
from mlflowlang.engine.display import brief
from mlflowlang.engine.reference import entry
from mlflowlang.expressions.values import PLAIN_TYPES
from mlflowlang.sdk.registry import BLOCK, FUNCTION
from mlflowlang.tables.table import Table

_ROWS_SAMPLED, _SAMPLES, _COLUMNS_LISTED = 1000, 5, 30
_TEXT = r'([^"\\\n]|\\.)*'


def meaning(analysis: Analysis, offset: int) -> str | None:
    text, registry = analysis.source.text, analysis.registry
    end = _end(r"\w*", text, offset)
    place = Place(analysis, end)
    word = text[place.start : end]
    if place.in_text:
        with suppress(ValueError):
            word = json.loads(f'"{text[place.start : _end(_TEXT, text, place.start)]}"')
    if place.in_comment or not word:
        return None
    if place.in_text or place.previous == ".":
        owners = place.owner() if place.previous in (".", "[") else []
        for owner in owners or place.tables():
            if isinstance(owner, Table) and word in owner:
                return _plain(_column(owner, word))
            if isinstance(owner, Instance) and word in owner.block_class.outputs:
                return f"`{word}`: {owner.block_class.outputs[word]}"
        return None
    inner = place.open[-1] if place.open else None
    if inner and inner.key is None and inner.takes.options:
        for name, field in inner.takes.options.model_fields.items():
            if (field.alias or name) == word:
                return f"`{word}`: {field.description}" if field.description else None
    value = analysis.values.get(word)
    is_type = not place.open and place.previous == "\n"
    if value is not None and not is_type:
        if (table := table_of(value)) is not None:
            columns = [_column(table, name) for name in table.columns[:_COLUMNS_LISTED]]
            return _plain("\n".join([brief(table), *columns]))
        if isinstance(value, Instance):
            return entry(BLOCK, value.type, value.block_class)
        return _plain(f"{word} = {brief(value)}") if isinstance(value, PLAIN_TYPES) else None
    for kind in [BLOCK] if is_type else [place.expected.kind or "", FUNCTION, BLOCK]:
        if claims := registry.claims.get((kind, word)):
            return entry(kind, word, claims[0].item)
    return None


def _end(pattern: str, text: str, start: int) -> int:
    match = re.compile(pattern).match(text, start)
    return match.end() if match else start


def _column(table: Table, name: str) -> str:
    values = table.series(name).head(_ROWS_SAMPLED).drop_nulls().unique(maintain_order=True)
    shown = [brief(v) if isinstance(v, float) else str(v)[:40] for v in values.head(_SAMPLES)]
    return f"{table.resolve(name)} ({table.kind(name)}): {', '.join(shown)}"


def _plain(text: str) -> str:
    """Users' data stays text: no run of its own backticks can end this fence."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}text\n{text}\n{fence}"
