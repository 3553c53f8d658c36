"""A problem's formulas as machine code or as a linear model, for the methods that solve it."""

from mlflowlang.expressions.formulation import Formulation, Unknown, Unsupported
from mlflowlang.expressions.linear.model import LinearModel
from mlflowlang.expressions.linear.translation import linear_equalities, linear_model
from mlflowlang.expressions.native.program import Program, machine_code
