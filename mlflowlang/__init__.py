"""A declarative language for learners, genetic algorithms and case-based reasoning.

This is the whole public API, for embedders and plugin authors. Each name is imported when it is
first used, so that `import mlflowlang` costs nothing. `__init__.pyi` lists the names.
"""

import lazy_loader

from mlflowlang import forks  # noqa: F401  It watches for forks from now on.

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext mlflowlang` calls this."""
    from importlib import import_module

    # By name, since an import statement would make a circle through this file.
    import_module("mlflowlang.notebook").register(shell)
