"""Says when a model is no better than a guess, and what to try."""

import numpy as np

from mlw_evaluate.scores import ClassScores, Scores

_FEWEST_ROWS = 20
_USEFUL_AUC = 0.65
_CHECK_THE_COLUMNS = (
    "the features may say nothing about the target: check the columns that the summary lists as "
    "left out, derive better ones, or `compare` other learners"
)


def shortfall(scores: Scores, guesses: Scores) -> tuple[str, str] | None:
    """A message and a hint, unless its errors are fewer than the baseline's by more than chance."""
    model, guess = scores.targets[0], guesses.targets[0]
    if len(scores.targets) > 1 or len(model.truth) < _FEWEST_ROWS:
        return None
    saved = guess.losses() - model.losses()
    if not guess.losses().any() or saved.mean() > saved.std() / np.sqrt(len(saved)):
        return None
    if not isinstance(model, ClassScores):
        figures = f"an rmse of {scores.of('rmse'):.4g} against {guesses.of('rmse'):.4g}"
        return f"is no better than always guessing the mean: {figures}", _CHECK_THE_COLUMNS
    name = "accuracy" if model.costs is None else "cost"
    figures = f"{name} {scores.of(name):.3g} against {guesses.of(name):.3g}"
    hint = _CHECK_THE_COLUMNS
    if model.costs is None and model.auc() > _USEFUL_AUC:
        hint = (
            f"its probabilities do rank the rows (auc {model.auc():.2f}); to find more of a rare "
            "class, give the learner `costs`"
        )
    return f"is no better than always guessing the majority: {figures}", hint
