"""The contract of a neuron's transfer function."""

from abc import abstractmethod
from typing import ClassVar

from mlflowlang.sdk.options import Operator


class Transfer(Operator):
    """What a unit outputs for its weighted sum. A workflow names it as text: `transfer = "tanh"`.

    Write `value` and `slope` on plain floats, using no name but `math` and Python's built-ins.
    They are compiled for training, and the source of `value` is copied into Python exports.
    """

    kind = "transfer"
    named_by_text = True
    has_slope: ClassVar[bool] = True
    """False for a threshold, whose slope is 0 wherever it has one. No gradient passes through."""
    levels: ClassVar[tuple[float, float]] = (0.0, 1.0)
    """The outputs that mean off and on, to which a perceptron maps its targets of -1 and 1."""

    @staticmethod
    @abstractmethod
    def value(x: float) -> float:
        """The output for the sum `x`."""

    @staticmethod
    @abstractmethod
    def slope(x: float, y: float) -> float:
        """The derivative at `x`, where the output is `y`."""
