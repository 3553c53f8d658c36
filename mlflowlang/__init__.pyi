# The public API. `X as X` is what makes a name public, to type checkers and at run time.

from . import lineage as lineage
from .api import (
    check as check,
    check_source as check_source,
    load as load,
    run as run,
    run_source as run_source,
)
from .diagnostics import (
    Diagnostic as Diagnostic,
    Problem as Problem,
    WorkflowError as WorkflowError,
    counted as counted,
    did_you_mean as did_you_mean,
    located as located,
    printable as printable,
    suggest as suggest,
    user_facing as user_facing,
)
from .engine.display import brief as brief
from .engine.run import Run as Run
from .expressions.conversion import from_python as from_python, to_python as to_python
from .expressions.formula import Formula as Formula
from .expressions.functions.definition import batched as batched
from .expressions.masking import Tables as Tables
from .expressions.values import (
    UNKNOWN as UNKNOWN,
    Batch as Batch,
    EachRow as EachRow,
    batch_of as batch_of,
    show as show,
    subset as subset,
)
from .limits import reserve as reserve
from .sdk.blocks import Block as Block, BlockRef as BlockRef, Result as Result
from .sdk.breaches import breach as breach
from .sdk.checker import Checker as Checker
from .sdk.context import Context as Context, current_context as current_context
from .sdk.events import STOP as STOP, Event as Event
from .sdk.fitted import DataWarning as DataWarning, Fitted as Fitted
from .sdk.genetics import (
    Coding as Coding,
    Crossover as Crossover,
    CutCrossover as CutCrossover,
    Gene as Gene,
    GeneOperator as GeneOperator,
    Improvement as Improvement,
    Migration as Migration,
    Mutation as Mutation,
    Selection as Selection,
)
from .sdk.hooks import hookimpl as hookimpl
from .sdk.kernels import kernel as kernel
from .sdk.learner import (
    Learner as Learner,
    LearnerRef as LearnerRef,
    Model as Model,
    Trainable as Trainable,
    learner_of as learner_of,
    model_of as model_of,
)
from .sdk.options import (
    Column as Column,
    Operator as Operator,
    Options as Options,
    column_of as column_of,
)
from .sdk.quoting import dot_label as dot_label
from .sdk.registry import Registry as Registry
from .sdk.report import Chapter as Chapter, Origin as Origin, Report as Report
from .sdk.similarity import Falloff as Falloff, Measure as Measure
from .sdk.transfer import Transfer as Transfer
from .sdk.views import (
    Bars as Bars,
    Curves as Curves,
    Diagram as Diagram,
    Facts as Facts,
    Figure as Figure,
    Heatmap as Heatmap,
    Lines as Lines,
    Listing as Listing,
    Network as Network,
    Patterns as Patterns,
    Points as Points,
    Regions as Regions,
    View as View,
    Wheel as Wheel,
)
from .sdk.wrapper import Wrapper as Wrapper
from .tables.coding import MISSING as MISSING
from .tables.column_types import number_types as number_types
from .tables.columns import Array as Array, cell_text as cell_text, whole_if_all as whole_if_all
from .tables.decoding import decode_text as decode_text
from .tables.folds import held_out_folds as held_out_folds
from .tables.lineage import Recipe as Recipe
from .tables.numbers import MEASURED as MEASURED
from .tables.options import ColumnType as ColumnType, RawTable as RawTable, Reading as Reading
from .tables.questions import Question as Question
from .tables.reading import read_rows as read_rows
from .tables.rounding import is_constant as is_constant
from .tables.rows import Rows as Rows, Scaler as Scaler, is_floats as is_floats
from .tables.schema import (
    MOST_LISTED_CLASSES as MOST_LISTED_CLASSES,
    UNSEEN as UNSEEN,
    Schema as Schema,
    Variable as Variable,
    class_name as class_name,
    default_features as default_features,
    feature_variable as feature_variable,
)
from .tables.table import Table as Table
from .tables.writing import DEFUSED_FORMULA as DEFUSED_FORMULA

__version__: str
