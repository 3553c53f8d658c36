"""For blocks that make tables from tables: keeps track of where each column came from."""

from mlflowlang.sdk.carried_lineage import with_file_lineage, with_frame_lineage
from mlflowlang.sdk.deriving import (
    aggregated,
    declared,
    derived,
    filtered,
    joined,
    retyped,
    sourced,
)
from mlflowlang.sdk.preparing import doubts
from mlflowlang.tables.copies import copy_groups
from mlflowlang.tables.identifiers import is_free_text

__all__ = [
    "aggregated",
    "copy_groups",
    "declared",
    "derived",
    "doubts",
    "filtered",
    "is_free_text",
    "joined",
    "retyped",
    "sourced",
    "with_file_lineage",
    "with_frame_lineage",
]
