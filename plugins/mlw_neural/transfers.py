"""The built-in transfer functions, each with its derivative."""

import math

import mlflowlang as mlw


class Step(mlw.Transfer):
    """1 if the sum is above 0, else 0."""

    has_slope = False

    @staticmethod
    def value(x: float) -> float:
        return 1.0 if x > 0 else 0.0

    @staticmethod
    def slope(x: float, y: float) -> float:
        return 0.0


class Sign(Step):
    """1 if the sum is above 0, else -1."""

    levels = (-1.0, 1.0)

    @staticmethod
    def value(x: float) -> float:
        return 1.0 if x > 0 else -1.0


class Ramp(mlw.Transfer):
    """The sum, held between 0 and 1."""

    @staticmethod
    def value(x: float) -> float:
        return 0.0 if x < 0 else 1.0 if x > 1 else x

    @staticmethod
    def slope(x: float, y: float) -> float:
        return 1.0 if x == y else 0.0


class Linear(mlw.Transfer):
    """The sum itself."""

    levels = (-1.0, 1.0)

    @staticmethod
    def value(x: float) -> float:
        return x

    @staticmethod
    def slope(x: float, y: float) -> float:
        return 1.0


class Sigmoid(mlw.Transfer):
    """The logistic function, 1 / (1 + exp(-sum))."""

    @staticmethod
    def value(x: float) -> float:
        return 0.0 if x < -40 else 1 / (1 + math.exp(-x))

    @staticmethod
    def slope(x: float, y: float) -> float:
        return y * (1 - y)


class Tanh(mlw.Transfer):
    """The hyperbolic tangent, from -1 to 1."""

    levels = (-1.0, 1.0)

    @staticmethod
    def value(x: float) -> float:
        # This takes a third of the time of math.tanh.
        return 1.0 if x > 20 else 1 - 2 / (1 + math.exp(2.0 * x))

    @staticmethod
    def slope(x: float, y: float) -> float:
        return 1 - y * y


class Softsign(mlw.Transfer):
    """sum / (1 + |sum|): shaped like "tanh", and several times quicker."""

    levels = (-1.0, 1.0)

    @staticmethod
    def value(x: float) -> float:
        return x / (1 + abs(x))

    @staticmethod
    def slope(x: float, y: float) -> float:
        return (1 - abs(y)) * (1 - abs(y))


class Gaussian(mlw.Transfer):
    """The bell curve exp(-sum²)."""

    @staticmethod
    def value(x: float) -> float:
        return 0.0 if abs(x) > 6.5 else math.exp(-x * x)

    @staticmethod
    def slope(x: float, y: float) -> float:
        return -2 * x * y


class Relu(mlw.Transfer):
    """The sum if it is above 0, else 0."""

    @staticmethod
    def value(x: float) -> float:
        return 0.0 if x < 0 else x

    @staticmethod
    def slope(x: float, y: float) -> float:
        return 1.0 if x == y else 0.0


BUILT_IN = (Step, Sign, Ramp, Linear, Sigmoid, Tanh, Softsign, Gaussian, Relu)
