"""A third party's block that shows every kind of figure, with any text and at any size."""

import numpy as np

import mlflowlang as mlw


class Gallery(mlw.Block):
    word: str = "word"
    size: int = 6
    broken: bool = False

    def run(self, context):
        return mlw.Result()

    def summary(self, result):
        words = [f"{self.word} {n}" for n in range(self.size)]
        yield mlw.Facts(dict.fromkeys(words, self.word), f"{self.word} facts")
        yield mlw.Lines(words)
        yield mlw.Listing(mlw.Table({self.word: words, "n": np.arange(self.size)}))

    def figures(self, result):
        word, size, rng = self.word, self.size, np.random.default_rng(0)
        words = [f"{word} {n}" for n in range(size)]
        x, y, side = np.arange(size), rng.normal(size=size), min(size, 300)
        square = rng.random((side, side))
        yield mlw.Curves(word, word, word, x, {word: y.cumsum(), "bound": y * 0}, ("bound",))
        yield mlw.Points(word, word, word, x, y, words, level=0)
        yield mlw.Bars(word, word, words, {word: y, "other": abs(y)}, spread=abs(y) / 3)
        yield mlw.Wheel(word, words, abs(y))
        yield mlw.Heatmap(word, square.round(2), word, word, words[:side], words[:side])
        yield mlw.Heatmap(word, square, hexagonal=True, marks=[words[:side]] * side)
        yield mlw.Patterns(word, {word: [np.sign(square - 0.5)] * side, "gaps": [square * np.nan]})
        yield mlw.Diagram(word, words, (x - 1) // 2, words, [n % 3 or None for n in range(size)])
        links = [(n, size + n % 2, y[n]) for n in range(size)]
        yield mlw.Network(word, [words, ["a", "b"]], links)
        if self.broken:
            yield mlw.Curves("Broken", "x", "y", x, {"short": y[:1]})


@mlw.hookimpl
def mlw_register(registry):
    registry.block("gallery", Gallery)
