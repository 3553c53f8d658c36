# The public API. `X as X` is what makes a name public, to type checkers and at run time.

from . import (
    backends as backends,
    commands as commands,
    data as data,
    exporting as exporting,
    learning as learning,
    text as text,
    values as values,
)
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
    located as located,
    user_facing as user_facing,
)
from .engine.run import Run as Run
from .expressions.formula import Formula as Formula
from .expressions.functions.definition import batched as batched
from .expressions.values import (
    UNKNOWN as UNKNOWN,
    Batch as Batch,
    EachRow as EachRow,
)
from .limits import reserve as reserve
from .sdk.blocks import Block as Block, BlockRef as BlockRef, Result as Result
from .sdk.breaches import breach as breach
from .sdk.checker import Checker as Checker
from .sdk.context import Context as Context, current_context as current_context
from .sdk.events import STOP as STOP, Event as Event
from .sdk.export_format import ExportFormat as ExportFormat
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
    Trainable as Trainable,
    learner_of as learner_of,
    model_of as model_of,
)
from .sdk.methods import Method as Method, Search as Search
from .sdk.models import (
    Costs as Costs,
    DataWarning as DataWarning,
    Effects as Effects,
    Fitted as Fitted,
    Model as Model,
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
from .sdk.scored import Link as Link, ScoredModel as ScoredModel
from .sdk.similarity import Falloff as Falloff, Measure as Measure
from .sdk.sources import TableSource as TableSource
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
    Picture as Picture,
    Points as Points,
    Regions as Regions,
    View as View,
    Wheel as Wheel,
)
from .sdk.wrapper import Wrapper as Wrapper
from .tables.coding import MISSING as MISSING
from .tables.columns import Array as Array
from .tables.lineage import Recipe as Recipe
from .tables.numbers import MEASURED as MEASURED
from .tables.options import ColumnType as ColumnType, RawTable as RawTable, Reading as Reading
from .tables.rows import Rows as Rows, Scaler as Scaler, is_floats as is_floats
from .tables.schema import (
    UNSEEN as UNSEEN,
    Schema as Schema,
    Variable as Variable,
)
from .tables.table import Table as Table

__version__: str
