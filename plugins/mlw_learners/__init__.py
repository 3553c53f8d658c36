"""Further learners."""

import mlflowlang as mlw
from mlw_learners.associations.block import Associations
from mlw_learners.bayes.block import NaiveBayes
from mlw_learners.blend import Blend
from mlw_learners.boost.block import Boost
from mlw_learners.decide.block import Decide
from mlw_learners.ebl.block import Ebl
from mlw_learners.kmeans.block import KMeans
from mlw_learners.linear.block import Linear
from mlw_learners.q_learning.block import QLearning
from mlw_learners.self_training import SelfTraining


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("naive_bayes", NaiveBayes)
    registry.block("linear_model", Linear)
    registry.block("blend", Blend)
    registry.block("decide", Decide)
    registry.block("boost", Boost)
    registry.block("self_training", SelfTraining)
    registry.block("kmeans", KMeans)
    registry.block("associations", Associations)
    registry.block("q_learning", QLearning)
    registry.block("ebl", Ebl)
