"""For learners, and for blocks that score them."""

from mlflowlang.sdk.blas import one_blas_thread
from mlflowlang.sdk.exporting import likeliest
from mlflowlang.sdk.inner_folds import held_out_answers, inner_folds, originals
from mlflowlang.sdk.preparing import doubts
from mlflowlang.sdk.scored import linked
from mlflowlang.sdk.stored import open_model
from mlflowlang.tables.copies import copy_groups
from mlflowlang.tables.folds import held_out_folds
from mlflowlang.tables.identifiers import is_free_text
from mlflowlang.tables.rounding import is_constant
from mlflowlang.tables.rows import fitting_operations
from mlflowlang.tables.schema import (
    MOST_LISTED_CLASSES,
    class_code,
    default_features,
    feature_variable,
)
