"""The settings that `gradient_boost` tries, where its options leave them open."""

from mlw_trees.boosting.layout import Settings
from mlw_trees.boosting.objective import Objective
from mlw_trees.boosting.options import BoostingOptions

_GIVEN = ("rate", "leaves", "max_depth", "min_leaf", "l2", "sample_rows", "sample_features")
_SMALL_TABLE, _LARGE_TABLE = 5_000, 30_000
_EVERY_CUT = 256


def bins_for(options: BoostingOptions, rows: int) -> int:
    return 64 if rows < _SMALL_TABLE and not options.trees else 255


def candidates(options: BoostingOptions, objective: Objective, rows: int) -> list[Settings]:
    """Small trees suit noisy and additive targets, and large ones suit interactions."""
    min_leaf = min(20, max(1, rows // 20))
    plain = Settings(
        objective.loss, objective.quantile, 0.1, 31, 2**31, min_leaf, 1.0, 1.0, 1.0, _EVERY_CUT
    )
    given = {name: value for name in _GIVEN if (value := getattr(options, name)) is not None}
    if options.trees:
        return [plain._replace(**given)]
    shallow = plain._replace(
        leaves=4, min_leaf=min(3, min_leaf), sample_rows=0.7, sample_features=0.5, cuts=8
    )
    deep = shallow._replace(rate=0.05, leaves=24)
    if rows >= _SMALL_TABLE:
        shallow = shallow._replace(rate=0.15, leaves=6, cuts=32, min_leaf=10)
        deep = deep._replace(rate=0.07, leaves=40, cuts=32, min_leaf=10)
    if rows >= _LARGE_TABLE:
        deep = deep._replace(rate=0.1, leaves=48, min_leaf=20, sample_rows=0.6)
    tried = [deep] if options.leaves or options.max_depth else [shallow, deep]
    return [settings._replace(**given) for settings in tried]
