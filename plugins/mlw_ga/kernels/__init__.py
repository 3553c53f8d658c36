"""The loops that NumPy cannot express. Each module, and so Numba, is loaded when first used."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from mlw_ga.kernels import chance, orders, pareto, ranking, tours, variation

__all__ = ["chance", "orders", "pareto", "ranking", "tours", "variation"]
__getattr__ = lazy_loader.attach(__name__, __all__)[0]
