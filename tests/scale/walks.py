"""A third party's blocks that use checkpoints and workers as the built-in ones do."""

import os
import signal
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import mlflowlang as mlw


@dataclass(frozen=True)
class Stepped(mlw.Event):
    name = "walk.stepped"
    step: int


class Walk(mlw.Block):
    outputs = {"position": "", "steps": "", "process": ""}
    steps: int = 20
    pause: float = 0

    def run(self, context):
        step, position, rng = context.resumed() or (0, 0.0, context.rng)
        while step < self.steps:
            step, position = step + 1, position + rng.normal()
            time.sleep(self.pause)
            context.emit(Stepped(step))
            context.checkpoint(partial(list, [step, position, rng]))
            if context.stopping:
                break
        return mlw.Result({"position": position, "steps": step, "process": os.getpid()})


def _piece(formula, fatal, parent, item):
    if fatal and item == 3 and os.getpid() != parent and not Path(fatal).exists():
        Path(fatal).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return formula.value({"item": item}), os.getpid()


class Spread(mlw.Block):
    outputs = {"values": "", "processes": ""}
    formula_names = ("item",)
    each: mlw.Formula
    fatal: str = ""
    """A file that is made when a worker kills itself, which happens once."""

    def spreads_work(self):
        return True

    def run(self, context):
        done = context.map(partial(_piece, self.each, self.fatal, os.getpid()), range(8))
        values, processes = zip(*done, strict=True)
        return mlw.Result({"values": np.array(values), "processes": sorted(set(processes))})


@mlw.hookimpl
def mlw_register(registry):
    registry.block("walk", Walk)
    registry.block("spread", Spread)
