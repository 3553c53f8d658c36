"""Further learners."""

import mlflowlang as mlw
from mlw_learners.associations import Associations
from mlw_learners.bayes import NaiveBayes
from mlw_learners.boost import Boost
from mlw_learners.ebl import Ebl
from mlw_learners.kmeans import KMeans
from mlw_learners.q_learning import QLearning
from mlw_learners.self_training import SelfTraining


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("naive_bayes", NaiveBayes)
    registry.block("boost", Boost)
    registry.block("self_training", SelfTraining)
    registry.block("kmeans", KMeans)
    registry.block("associations", Associations)
    registry.block("q_learning", QLearning)
    registry.block("ebl", Ebl)
