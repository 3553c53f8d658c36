"""For plugins that add commands to `mlw`. Importing it loads nothing heavy."""

from collections.abc import Iterable
from typing import Any

from mlflowlang.cli.common import (
    path_type,
    plugin_option,
    print_csv,
    print_diagnostics,
    reporting_problems,
    run_block,
    set_option,
)
from mlflowlang.cli.data_files import read_data, read_option


def print_views(views: Iterable[Any]) -> None:
    """Print `Facts`, `Lines` and `Listing`s as a run's summary does."""
    from mlflowlang.cli.summary import print_view, terminal

    (console := terminal()).print()
    for view in views:
        print_view(console, view)
    console.print()
