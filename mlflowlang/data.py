"""For readers, and for blocks that make tables and must keep the lineage of their columns."""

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
from mlflowlang.sdk.reshaping import chosen, rearranged, renamed, selected, stacked
from mlflowlang.sdk.totals import group_totals
from mlflowlang.sdk.windows import Windows
from mlflowlang.tables.coding import stable_order
from mlflowlang.tables.column_types import number_types
from mlflowlang.tables.columns import cell_text, whole_if_all
from mlflowlang.tables.decoding import decode_text
from mlflowlang.tables.exporting import table_file
from mlflowlang.tables.questions import Question
from mlflowlang.tables.reading import read_rows, typed
from mlflowlang.tables.stacking import end_to_end
from mlflowlang.tables.writing import DEFUSED_FORMULA
