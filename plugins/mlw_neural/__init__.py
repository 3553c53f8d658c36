"""Neural networks."""

import mlflowlang as mlw
from mlw_neural import transfers
from mlw_neural.memories.bam import Bam
from mlw_neural.memories.hopfield import Hopfield
from mlw_neural.memories.search import HopfieldSearch
from mlw_neural.mlp.block import Mlp
from mlw_neural.neuroevolution.block import Neuroevolution
from mlw_neural.perceptron.block import Perceptron
from mlw_neural.som.block import Som


@mlw.hookimpl
def mlw_register(registry: mlw.Registry) -> None:
    registry.block("perceptron", Perceptron)
    registry.block("mlp", Mlp)
    registry.block("som", Som)
    registry.block("hopfield", Hopfield)
    registry.block("hopfield_search", HopfieldSearch)
    registry.block("bam", Bam)
    registry.block("neuroevolution", Neuroevolution)
    for transfer in transfers.BUILT_IN:
        registry.operator(transfer.__name__.lower(), transfer)
