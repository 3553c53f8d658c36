"""A Hopfield network's way down to a state of least local energy."""

import numpy as np

import mlflowlang as mlw
from mlflowlang import Array


@mlw.kernel
def settle(
    weights: Array, fields: Array, state: Array, order: Array, tie: float, together: bool, most: int
) -> int:
    """Sweep over the cells in `order` until none changes. Gives how many sweeps changed any.

    `fields` holds W·state + bias, and is kept so. A cell takes the sign of its field; with a field
    within `tie` of 0 it stays. A cell of 0 is unknown, and becomes -1 on a tie. If `together`,
    each sweep decides from the fields as they were at its start. `most` means it did not settle.
    """
    seen = np.empty(len(fields)) if together else fields
    for sweep in range(most):
        for cell in range(len(fields) if together else 0):
            seen[cell] = fields[cell]
        is_still = True
        for cell in order:
            old = state[cell]
            new = 1.0 if seen[cell] > tie else -1.0 if seen[cell] < -tie or old == 0 else old
            if new != old:
                state[cell], is_still, links = new, False, weights[cell]
                for other in range(len(fields)):
                    fields[other] += (new - old) * links[other]
        if is_still:
            return sweep
    return most
