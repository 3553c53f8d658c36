"""For learners, and for blocks that score them."""

from mlflowlang.sdk.preparing import doubts
from mlflowlang.tables.copies import copy_groups
from mlflowlang.tables.folds import held_out_folds
from mlflowlang.tables.identifiers import is_free_text
from mlflowlang.tables.rounding import is_constant
from mlflowlang.tables.rows import fitting_operations
from mlflowlang.tables.schema import MOST_LISTED_CLASSES, default_features, feature_variable
