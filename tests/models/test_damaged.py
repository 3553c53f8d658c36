"""A well-formed file whose model is unsound is refused, alone or inside another model."""

import io
import zipfile

import numpy as np
import pytest

import mlflowlang as mlw

BITS = {
    "a": [0, 0, 1, 1, 0, 1] * 3,
    "b": [0, 1, 0, 1, 1, 1] * 3,
    "y": ["no", "no", "no", "yes", "no", None] * 3,
}
LEARNERS = ["tree", "naive_bayes", "mlp", "perceptron", "som", "neuroevolution", "hopfield", "bam"]
WITHOUT_PROBABILITIES = ["perceptron", "neuroevolution", "hopfield", "bam"]
DAMAGE = {
    "shorter": lambda array: array[:-1],
    "flatter": lambda array: array[..., 0],
    "text": lambda array: np.full(array.shape, "x"),
}


def with_each_array_damaged(path, damage):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for name in [name for name in entries if name.endswith(".npy")]:
        array = np.load(io.BytesIO(entries[name]))
        if array.size:
            np.save(buffer := io.BytesIO(), damage(array))
            with zipfile.ZipFile(path, "w") as archive:
                for other, content in (entries | {name: buffer.getvalue()}).items():
                    archive.writestr(other, content)
            yield


@pytest.mark.parametrize(
    "block",
    [
        *(f'{kind} it {{ data = d, target = "y" }}' for kind in LEARNERS),
        *(
            f'{wrapper} it {{ learner = {kind}(data = d, target = "y"), rounds = 2 }}'
            for kind in LEARNERS
            for wrapper in ("boost", "self_training")
            if wrapper == "boost" or kind not in WITHOUT_PROBABILITIES
        ),
        "kmeans it { data = d, k = 2 }",
        *(
            f'{kind} it {{ data = d, target = "y", trees = 2 }}'
            for kind in ("forest", "gradient_boost")
        ),
        'linear_model it { data = d, target = "y" }',
        'blend it { learners = [tree(data = d, target = "y")] }',
        'decide it { learner = tree(data = d, target = "y"), min_confidence = 0.5 }',
    ],
)
def test_damage_is_refused_on_opening_or_does_not_matter(block, tmp_path):
    refused = 0
    for name, damage in DAMAGE.items():
        mlw.run_source(f"dataset d {{}}\n{block}", data={"d": BITS}, out=tmp_path / name)
        for _ in with_each_array_damaged(tmp_path / name / "it.mlwm", damage):
            try:
                model = mlw.load(tmp_path / name / "it.mlwm")
            except mlw.WorkflowError as error:
                assert "damaged" in str(error)  # noqa: PT017
                refused += 1
            else:
                assert len(model.predictions(BITS)) == len(BITS["y"])
    assert refused
