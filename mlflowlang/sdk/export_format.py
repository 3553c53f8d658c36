"""The contract of a format that a plugin adds to `export`."""

from abc import abstractmethod
from typing import ClassVar

from mlflowlang.sdk.models import Fitted
from mlflowlang.sdk.options import Operator


class ExportFormat(Operator):
    """Writes any learner's model as text. It is given as a call: `format = card()`."""

    kind = "format"
    suffix: ClassVar[str] = "txt"
    """That of the file in the output folder."""

    @abstractmethod
    def write(self, fitted: Fitted) -> str | None:
        """None for a model that has no such form."""
