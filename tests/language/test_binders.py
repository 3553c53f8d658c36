"""Random comprehensions and loops, batched, against the same program in plain Python."""

import random

import pytest

import mlflowlang as mlw

WEIGHTS, MATRIX = [3, -1, 4, 1, -5], [[(i * 7 + j * j) % 6 - 2 for j in range(5)] for i in range(5)]
PRELUDE = f"""
let w = {WEIGHTS}
let m = {MATRIX}
let mix(a, b) = a - 2 * b
let first(a, b) = a
let upto(xs, n) = sum(xs[k] for k in range(n % 5))
"""


class Programs:
    """Each method gives a formula's text, and a Python function of the names in scope."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_regular = seed % 3 == 0
        """Whether lists keep one length, so that comprehensions are vectorised."""

    def number(self, names, depth):
        pick = self.random.choice
        if depth <= 0:
            if self.random.random() < 0.25:
                constant = pick([0, 1, 2, 3])
                return str(constant), lambda s: constant
            name = pick(names)
            return name, lambda s: s[name]
        (a, f), (b, g) = self.number(names, depth - 1), self.number(names, depth - 2)
        kind = self.random.randrange(12)
        if kind == 0:
            test, holds = self.condition(names, depth - 1)
            return f"(if {test} then {a} else {b})", lambda s: f(s) if holds(s) else g(s)
        if kind in (1, 2):
            text, items = self.list(names, depth - 1)
            return pick(
                [
                    (f"sum({text})", lambda s: sum(items(s))),
                    (f"len({text})", lambda s: len(items(s))),
                ]
            )
        return pick(
            [
                (f"({a} + {b})", lambda s: f(s) + g(s)),
                (f"({a} * {b} % 7)", lambda s: f(s) * g(s) % 7),
                (f"max({a}, {b})", lambda s: max(f(s), g(s))),
                (f"mix(b = {b}, a = {a})", lambda s: f(s) - 2 * g(s)),
                (f"upto(x, {a})", lambda s: sum(s["x"][: f(s) % 5])),
                (f"first({a}, {b})", f),
                (f"sum(x[{a} % 4:{a} % 4 + 2])", lambda s: sum(s["x"][f(s) % 4 :][:2])),
                (f"x[{a} % 5]", lambda s: s["x"][f(s) % 5]),
                (f"w[{a} % 5 - 2]", lambda s: WEIGHTS[f(s) % 5 - 2]),
                (f"m[{a} % 5, {b} % 5]", lambda s: MATRIX[f(s) % 5][g(s) % 5]),
            ]
        )

    def condition(self, names, depth):
        (a, f), (b, g) = self.number(names, depth), self.number(names, depth - 1)
        return self.random.choice(
            [(f"{a} > {b}", lambda s: f(s) > g(s)), (f"{a} in w", lambda s: f(s) in WEIGHTS)]
        )

    def list(self, names, depth):
        if depth > 0 and self.random.random() < 0.8:
            kinds = [self.comprehension] * 2 + [self.loop] * (not self.is_regular)
            return self.random.choice(kinds)(names, depth)
        (a, f), (b, g) = self.number(names, 0), self.number(names, 0)
        return self.random.choice(
            [
                ("x", lambda s: s["x"]),
                ("w", lambda s: WEIGHTS),
                ("range(5)", lambda s: range(5)),
                (f"range({a} % 4)", lambda s: range(f(s) % 4)),
                (f"range({a} % 5, {b} % 3, -2)", lambda s: range(f(s) % 5, g(s) % 3, -2)),
                (f"x[{a} % 4:{a} % 4 + 2]", lambda s: s["x"][f(s) % 4 :][:2]),
                (f"x[{a}:{b}]", lambda s: s["x"][f(s) : g(s)]),
                (f"m[{a} % 5, {b}:]", lambda s: MATRIX[f(s) % 5][g(s) :]),
                (f"x[x > {a}]", lambda s: [v for v in s["x"] if v > f(s)]),
            ][: 3 if self.is_regular else None]
        )

    def comprehension(self, names, depth):
        words, clauses = [], []
        for position in range(self.random.randint(1, 3 - self.is_regular)):
            if position and self.random.random() < 0.5:
                name, (text, value) = None, self.condition(names, depth - 1)
            else:
                name, (text, value) = (
                    self.random.choice("ijn"),
                    self.list(names, 0 if self.is_regular else depth - 2),
                )
                names = [*names, name, name]
            words.append(f"for {name} in {text}" if name else f"if {text}")
            clauses.append((name, value))
        body, compute = self.number(names, depth)

        def run(scope):
            scopes = [scope]
            for name, value in clauses:
                if name:
                    scopes = [s | {name: item} for s in scopes for item in value(s)]
                else:
                    scopes = [s for s in scopes if value(s)]
            return [compute(s) for s in scopes]

        return f"[{body} {' '.join(words)}]", run

    def loop(self, names, depth):
        (over, items), (start, first) = self.list(names, depth - 1), self.number(names, 1)
        inner = [*names, "v", "t"]
        (a, f), (b, g) = self.number(inner, depth - 1), self.number([*inner, "u"], depth - 1)
        column = self.random.choice("vtu")

        def run(scope):
            s, held, rows = scope | {"t": first(scope)}, [0, 0, 0], []
            for item in items(scope):
                s["v"] = item
                s["u"] = f(s) + held[item % 3]
                held[s["u"] % 3] = s["t"]
                s["t"] = g(s) % 11
                rows.append(s[column])
            return rows

        body = f"u = {a} + held[v % 3]\n held[u % 3] = t\n t = {b} % 11"
        return f"for v in {over} with t = {start}, held = zeros(3) {{ {body} }}.{column}", run


@pytest.mark.parametrize("seed", range(240))
def test_a_batch_agrees_with_plain_python(seed):
    programs = Programs(seed)
    text, compute = programs.list(["n"], 2 + seed % 2)
    draw = programs.random.randint
    rows = [{"n": draw(-2, 5), "x": [draw(-3, 6) for _ in range(5)]} for _ in range(6)]
    source = f"""{PRELUDE}
let f(n, x) = {text}
let rows = [{", ".join(f"{{ n = {row['n']}, x = {row['x']} }}" for row in rows)}]
let alone = f(rows[0].n, rows[0].x)
let nested = [f(row.n, row.x) for row in rows]
let xs = {[row["x"] for row in rows]}
dataset d {{
  columns {{ n = rows.n }}
  derive {{ code = sum(f(row.n, xs[row_number]) * (1 + range(len(f(row.n, xs[row_number]))))) }}
}}"""
    run, expected = mlw.run_source(source), [list(compute(row)) for row in rows]
    assert mlw.values.to_python(run["alone"]) == expected[0]
    assert mlw.values.to_python(run["nested"]) == expected
    codes = [sum(item * place for place, item in enumerate(items, 1)) for items in expected]
    assert run["d"]["code"].to_list() == codes
