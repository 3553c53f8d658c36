"""Case retrieval against FAISS, CBRkit and scikit-learn, and how learning scales."""

import importlib.util
import itertools
import string
from collections.abc import Iterator

import numpy as np
import polars as pl

import mlflowlang as mlw
from benchmarks.measuring import Bound, Ratio, Row, Skipped, best_of, peak_growth

_MEASURES = [f"n{i} = linear(range = 1)" for i in range(6)] + [f"c{i} = equal()" for i in range(4)]
_SIMILARITY = f'data = cases, target = "y", similarity {{ {", ".join(_MEASURES)} }}'
_REASONER = f"dataset cases {{}}\ncbr base {{ {_SIMILARITY} }}\n"
_SOLVE = "dataset asked {}\nsolve answers { reasoner = base, queries = asked }"


def mixed_cases(count: int, queries: int) -> tuple[dict[str, pl.DataFrame], np.ndarray]:
    """Six numbers and four categories, and the same as vectors with the queries last."""
    rng = np.random.default_rng(0)
    numbers, codes = rng.random((count + queries, 6)), rng.integers(10, size=(count + queries, 4))
    words = pl.Series([f"kind {code}" for code in range(10)])
    frame = pl.DataFrame(
        {f"n{i}": numbers[:, i] for i in range(6)}
        | {f"c{i}": words.gather(codes[:, i]) for i in range(4)}
    )
    data = {"cases": frame[:count].with_columns(y=rng.random(count)), "asked": frame[count:]}
    # Halved one-hot columns make a differing category cost 1 in L1 distance, as `equal` does.
    halves = np.eye(10, dtype=np.float32)[codes].reshape(-1, 40) / 2
    return data, np.hstack([numbers.astype(np.float32), halves])


def bench_million_cases() -> Iterator[Row]:
    import faiss

    count = 1_000_000
    data, vectors = mixed_cases(count, 200)

    def indexed() -> faiss.IndexFlat:
        index = faiss.IndexFlat(vectors.shape[1], faiss.METRIC_L1)
        index.add(vectors[:count])
        return index

    def row(work: str, ours: tuple[float, list], theirs: tuple[float, np.ndarray]) -> Ratio:
        same = np.mean(np.sort(np.reshape(ours[1], (-1, 5))) == np.sort(theirs[1]))
        quality = f"{same:.1%} the same cases"
        return Ratio(work, "FAISS flat L1", ours[0], theirs[0], 25, quality, same > 0.995)

    yield row(
        "Top 5 for 200 queries in 1,000,000 cases, from the raw frame",
        best_of(
            lambda: mlw.run_source(_REASONER + _SOLVE, data=data)["answers"]["cases"].to_list(), 7
        ),
        best_of(lambda: indexed().search(vectors[count:], 5)[1]),
    )
    reasoner, index = mlw.run_source(_REASONER, data={"cases": data["cases"]})["base"], indexed()
    yield row(
        "The same, with the cases already loaded by both",
        best_of(lambda: reasoner.retrieve(data["asked"])["case"].to_list(), 7),
        best_of(lambda: index.search(vectors[count:], 5)[1]),
    )


def bench_one_query() -> Iterator[Row]:
    work = "One query in 100,000 loaded cases: table, taxonomy, edit distance and a number"
    if not importlib.util.find_spec("cbrkit"):
        yield Skipped(work, "CBRkit is not installed; it needs Python 3.13")
        return
    import cbrkit
    from rapidfuzz.distance import Levenshtein

    rng, count = np.random.default_rng(0), 100_000
    tree = {f"group {g}": [f"maker {g}.{m}" for m in range(6)] for g in range(8)}
    pairs = [("gas", "diesel", 0.5), ("gas", "hybrid", 0.7), ("hybrid", "electric", 0.6)]
    models = ["".join(rng.choice(list(string.ascii_lowercase), 8)) for _ in range(1000)]
    frame = pl.DataFrame(
        {
            "maker": rng.choice(list(itertools.chain(*tree.values())), count + 1),
            "fuel": rng.choice(["gas", "diesel", "hybrid", "electric"], count + 1),
            "model": rng.choice(models, count + 1),
            "miles": rng.random(count + 1) * 200_000,
        }
    )
    query, *cases = frame.to_dicts()
    reasoner = mlw.run_source(
        """
        param tree = none
        param pairs = none
        dataset cases {}
        cbr base {
          data = cases, target = "price"
          similarity {
            maker = taxonomy(tree), fuel = table(pairs), model = levenshtein()
            miles = linear(range = 200_000)
          }
        }
        """,
        params={"tree": tree, "pairs": pairs},
        data={"cases": frame[1:].with_columns(price=rng.random(count))},
    )["base"]
    branches = [{"name": group, "children": makers} for group, makers in tree.items()]
    root = cbrkit.sim.taxonomy.SerializedTaxonomyNode(name="all", children=branches)
    measures = {
        "maker": cbrkit.sim.taxonomy.build(root, cbrkit.sim.taxonomy.wu_palmer()),
        "fuel": cbrkit.sim.generic.static_table(
            pairs, default=cbrkit.sim.generic.equality(), symmetric=True
        ),
        # Its own `levenshtein` counts a changed letter as two edits.
        "model": lambda x, y: Levenshtein.normalized_similarity(x, y),
        "miles": cbrkit.sim.numbers.linear(max=200_000),
    }
    similarity = cbrkit.sim.attribute_value(measures, cbrkit.sim.aggregator("mean"))
    retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=5)
    casebase = dict(enumerate(cases))
    ours, found = best_of(lambda: reasoner.retrieve([query])["case"].to_list(), 20)
    theirs, ranking = best_of(
        lambda: cbrkit.retrieval.apply_query(casebase, query, retriever).ranking, 2
    )
    same = found == list(ranking)
    yield Ratio(work, "CBRkit", ours, theirs, 500, "the same cases" if same else "differ", same)


def bench_text_retrieval() -> Iterator[Row]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import NearestNeighbors

    rng, count = np.random.default_rng(0), 100_000
    words = np.minimum(rng.zipf(1.2, (count + 500, 12)), 30_000)
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    data = {
        "cases": {"text": texts[:count], "y": rng.random(count)},
        "asked": {"text": texts[count:]},
    }
    source = (
        'dataset cases {}\ncbr base { data = cases, target = "y", similarity { text = text() } }\n'
    )

    def peer() -> np.ndarray:
        vectorizer = TfidfVectorizer(sublinear_tf=True)
        search = NearestNeighbors(n_neighbors=5, metric="cosine")
        search.fit(vectorizer.fit_transform(texts[:count]))
        return search.kneighbors(vectorizer.transform(texts[count:]))[1]

    ours, cases = best_of(lambda: mlw.run_source(source + _SOLVE, data=data)["answers"]["cases"])
    theirs, neighbours = best_of(peer, 2)
    same = np.mean([len(set(a) & set(b)) / 5 for a, b in zip(cases, neighbours, strict=True)])
    work = "Top 5 for 500 texts in 100,000, from the raw texts"
    yield Ratio(
        work, "scikit-learn TF-IDF", ours, theirs, 2, f"{same:.1%} the same cases", same > 0.98
    )


def bench_leave_one_out() -> Iterator[Row]:
    from sklearn.neighbors import NearestNeighbors

    data, vectors = mixed_cases(20_000, 0)
    source = _REASONER + 'evaluate held { learner = base, folds = "all" }'
    solutions = data["cases"]["y"].to_numpy()

    def peer() -> float:
        distances, cases = NearestNeighbors(n_neighbors=5, p=1).fit(vectors).kneighbors()
        guesses = np.average(solutions[cases], axis=1, weights=1 - distances / 10)
        return float(np.sqrt(np.mean((guesses - solutions) ** 2)))

    ours, rmse = best_of(lambda: mlw.run_source(source, data={"cases": data["cases"]})["held"].rmse)
    theirs, peers = best_of(peer, 1, warm=False)
    quality, as_good = f"rmse {rmse:.4f} against {peers:.4f}", abs(rmse - peers) < 1e-4
    yield Ratio("Leave-one-out on 20,000 cases", "scikit-learn", ours, theirs, 2, quality, as_good)


def bench_retaining() -> Iterator[Row]:
    def seconds(count: int) -> float:
        data = mixed_cases(count, 60)[0]
        reasoner = mlw.run_source(_REASONER, data={"cases": data["cases"]})["base"]
        reasoner.retrieve(data["asked"])
        new = iter(data["asked"].with_columns(y=0.5).iter_slices(1))
        return best_of(
            lambda: reasoner.retrieve(reasoner.retain(case := next(new)).hstack(case)), 50
        )[0]

    small, large = seconds(10_000), seconds(1_000_000)
    work = "Retaining a case and finding it, among 1,000,000 over among 10,000"
    yield Bound(work, large / small, 2, note=f"{1000 * large:.1f} ms")
    setup = (
        "import mlflowlang as mlw\nfrom benchmarks import cbr\n"
        "mlw.run_source(cbr._REASONER + cbr._SOLVE, data=cbr.mixed_cases(10_000, 10)[0])\n"
        "data = cbr.mixed_cases(1_000_000, 10_000)[0]"
    )
    peak = peak_growth(setup, "mlw.run_source(cbr._REASONER + cbr._SOLVE, data=data)")
    work = "Peak memory for 10,000 queries in 1,000,000 cases, over the cases' numbers"
    yield Bound(work, peak / (8 * 7 * 1_000_000), 2, note=f"{peak / 1e6:.0f} MB")
