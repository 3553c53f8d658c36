"""Functions, comprehensions, loops and imports, wherever a formula can stand."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import rankdata
from support import PENGUINS, error_of, errors_of, value_of, written

import mlflowlang as mlw

pytestmark = pytest.mark.usefixtures("folder")
JOBS = 'dataset jobs { columns { name = ["a", "b", "c"], hours = [4, 1, 2], due = [4, 3, 9] } }\n'
DOUBLING = "let f0(x) = x" + "".join(f"\nlet f{n + 1}(x) = f{n}(x) + f{n}(x)" for n in range(11))
CLOCK = """let clock(order) = for j in order with t = 0 {
  t = t + jobs.hours[j]
  late = max(0, t - jobs.due[j])
}
"""


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("[job.name for job in jobs if job.due > 3]", ["a", "c"]),
        ("[job for job in jobs if job.due > 3].hours", [4, 2]),
        ("[r.a for r in [{ a = 1 }, { a = 2 }]]", [1, 2]),
        ("[[i * j for j in range(2)] for i in range(3)]", [[0, 0], [0, 1], [0, 2]]),
        ("[i * [1, 10] for i in range(2)]", [[0, 0], [1, 10]]),
        ("[r * 2 for r in [[1, 2], [3, 4]]]", [[2, 4], [6, 8]]),
        ("[10 * i + j for i in range(2) for j in range(3)]", [0, 1, 2, 10, 11, 12]),
        ("[j for i in range(2) for j in range(2) if i >= 0]", [0, 1, 0, 1]),
        ("[a.hours * b.due for a in jobs for b in jobs[:1]]", [16, 4, 8]),
        ("[sum(i * j for j in range(3)) + k for i in [1, 2] for k in [0, 10]]", [3, 13, 6, 16]),
        ("[max(i for i in range(3)) + i for i in [1, 2]]", [3, 4]),
        ("[sum(jobs.hours[i:i + 2]) for i in range(2)]", [5, 3]),
        ("[sum(jobs.hours[i:i + 2]) for i in range(3)]", [5, 3, 2]),
        ("[if i < 9 then sum(jobs.hours[i:i + 2]) else 0 for i in range(3)]", [5, 3, 2]),
        ("[sum(if i > 5 then j else 1 for j in range(3)) for i in range(2)]", [3, 3]),
        ("[[[1, 2], [3, 4]][if false then i else 0] for i in range(2)]", [[1, 2], [1, 2]]),
        ("[[if n > 0 then i else 9 for i in range(2)][:] for n in [0, 1]]", [[9, 9], [0, 1]]),
        ("[7 for i in range(2)]", [7, 7]),
        ("[x for x in []]", []),
        ("[[5, 6][i] for i in range(4) if i < 2]", [5, 6]),
        ("[if i < 2 then [5, 6][i] else 0 for i in range(3)]", [5, 6, 0]),
        ("[[5, 6][b] for b in [1, 1]]", [6, 6]),
        ("[x + 1 for x in [1, none]]", [2, None]),
        ("[x for x in [1, none, 3] if x > 0]", [1, 3]),
        ("[len(s) for s in jobs.name]", [1, 1, 1]),
        ("[sum(jobs.hours[:i]) for i in range(4)]", [0, 4, 5, 7]),
        ("for job in jobs with t = 0 { t = t + job.hours }.t", [4, 5, 7]),
        ("for x in [2, 1] with best = none { best = min(x, coalesce(best, x)) }.best", [2, 1]),
        ("for x in [1, 2] with a = zeros([2, 2]) { a[x - 1, :] = x, s = sum(a) }.s", [2, 6]),
        ("for x in [1] with a = jobs.hours { a[0] = 0.5, s = sum(a + jobs.hours) }.s", [10.5]),
        (
            'for n in [1, 2] with d = date("2024-02-28") { d = d + n }.d[1] - date("2024-03-01")',
            1,
        ),
        ("all(clock([]).late <= 0) and len(clock([])) == 0", True),
        ("clock([1, 0])[-1]", {"j": 0, "t": 5, "late": 1}),
        ("[max(clock(o).t) for o in [[0], [1, 2]]]", [4, 3]),
        ("violation(all(job.hours <= 1 for job in jobs))", 4),
        ("[1, 2][:, none] + [10, 20][none, :]", [[11, 21], [12, 22]]),
        ('full([1, 2], "x")', [["x", "x"]]),
        ("reshape(range(4), [-1, 2])", [[0, 1], [2, 3]]),
        ('unique(["b", none, "a", "b"])', ["a", "b"]),
        ('mode(["b", none, none, "a", "b"])', "b"),
        ("rank([5, none, 1])", [2, None, 1]),
        ("median([1, none])", None),
        ("cummax([1, none, 3])", [1, None, None]),
        ('number(["12", " -1.5e1", ""])', [12, -15, None]),
        ("position([3, none], [5, 3, 3])", [1, None]),
        ("[log2(8), log10(0.01), prod([2 ^ 40, 2 ^ 40])]", [3, -2, 2.0**80]),
    ],
)
def test_value(formula, expected):
    assert value_of(formula, JOBS + CLOCK) == expected


@pytest.mark.parametrize(
    ("call", "reference"),
    [
        ("argsort(x)", lambda x: np.argsort(x, kind="stable")),
        ("rank(x)", lambda x: rankdata(x, "min")),
        ("reverse(x)", lambda x: x[::-1]),
        ("unique(x)", np.unique),
        ("diff(x)", np.diff),
        ("cummin(x)", np.minimum.accumulate),
        ("prod(x)", np.prod),
        ("median(x)", np.median),
        ("quantile(x, [0.1, 0.75])", lambda x: np.quantile(x, [0.1, 0.75])),
        ("mode(x)", lambda x: np.bincount(x).argmax()),
        ("position(x[4], x)", lambda x: list(x).index(x[4])),
        ("transpose(reshape(x, [2, 3]))", lambda x: x.reshape(2, 3).T),
        ("full(2, x[0])", lambda x: np.full(2, x[0])),
    ],
)
def test_a_function_of_a_batch_agrees_with_numpy(call, reference):
    lists = np.random.default_rng(0).integers(0, 5, (20, 6))
    expected = [np.asarray(reference(x)).tolist() for x in lists]
    assert value_of(f"[{call} for x in lists]", f"let lists = {lists.tolist()}") == expected
    assert value_of(call, f"let x = {lists[0].tolist()}") == expected[0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("let f(n) = g(n)\nlet g(n) = f(n)", "needs itself"),
        ("let f(a, b) = a\nlet x = f(1)", "takes 2 values, not 1 (write f(a, b))"),
        ("let f(a) = a\nlet x = f(1, a = 2)", "given twice"),
        ("let f(a) = a\nlet x = f", "`f` is a function"),
        ("let f(a) = a + row.x", "unknown name `row`"),
        ('let f(a) = a + 1\nlet x = f("t")', 'in `f("t")` on line 2'),
        ("let x = [[1, 2][i] for i in range(9)]", "where `i` is 2"),
        ("let x = for i in [0, 1, 7] { y = [1, 2][i] }", "in step 3, where `i` is 7"),
        ('let x = for i in [1] with a = 0 { a = "t" }', "carried as a number, but becomes text"),
        ("let x = for i in [1] with a = [1] { a = concat(a, i) }", "becomes a list of 2 items"),
        ("let a = [1]\nlet x = for i in [0] { a[i] = 2 }", "not carried"),
        ("let x = for i in [0] with a = [1] { a[i] = [1, 2] }", "cannot take the place"),
        ("let x = [i for i in 5]", "write `range(n)`"),
        ("let x = [i for i in [1] if [true, false]]", "use `all` or `any`"),
        ("let x = for i in range(10 ^ 12) { y = i }", "would need"),
        ("let r = range(10 ^ 4)\nlet x = for i in r { y = len(for j in r { z = i }) }", "limit is"),
        ("let r = range(10 ^ 6)\nlet x = [i * j for i in r for j in r]", "1,000,000,000,000 steps"),
        ("let r = range(10 ^ 6)\nlet x = [sum(i * j for j in r) for i in r]", "limit is"),
        ("ga g { genes { x = bits(3) }, maximize = sum(x[i + 1] for i in range(3)) }", "outside"),
        ("ga g { genes { x = bits(3) }, maximize = sum(for b in x { y = b }.z) }", 'column "z"'),
        ("let x = sum(j for i in range(10 ^ 6) for j in range(i))", "500,000,000,000 steps"),
        ("let x = [sum(range(i)) for i in range(10 ^ 6)]", "500,000,000,000 numbers"),
        (DOUBLING, "too large"),
        ("let x = for i in [1] { total = total + i }", "`with total = 0`"),
        ('let x = for i in [1, 2] { v = if i > 1 then "t" else 1 }', "text in some steps"),
        ("let x = count([1])", "`sum(condition)`"),
        ("let x = cumprod([1])", "`mlw doc` lists them"),
        ("let x = sinh(1)", "`mlw doc` lists them"),
        ("let x = log3(1)", "`mlw doc` lists them"),
        ("let x = medain([1])", "did you mean `median`"),
        ("id3 t {}", 'write `tree`, with `method = "id3"`'),
        (JOBS + 'mlp m { data = jobs, target = "due", learning_rate = 1 }', "called `rate`"),
        (JOBS + 'mlp m { data = jobs, target = "due", activation = 1 }', "called `transfer`"),
        ("let Α = 1\nlet b = A", "Its Α is Greek, and yours is Latin"),
    ],
)
def test_the_check_finds(source, words):
    (found,) = [d for d in mlw.check_source(source) if d.severity == "error"]
    assert found.line
    assert words in f"{found.message} ({found.hint})"


def test_a_list_of_choices_that_is_cut_short_keeps_the_likeliest():
    fields = ", ".join([*(f"f{n} = 0" for n in range(40)), "monthly_income_before_tax = 0"])
    assert "monthly_income_before_tax" in error_of(f"let a = {{ {fields} }}.income")


def test_a_function_sees_the_files_names_and_not_its_callers():
    prelude = "let k = 10\nlet add(x) = x + k\nlet twice(k) = add(k) + k"
    assert value_of("[twice(k) for k in [1, 2]]", prelude) == [12, 14]
    source = "let row = { x = 100 }\nlet f(a) = a + row.x\n"
    source += "dataset d { columns { x = [1] }, derive { y = f(row.x) } }"
    assert value_of("d.y", source) == [101]


def test_a_function_whose_list_is_an_argument_is_checked_without_it():
    prelude = "let f(x) = [len([sum([i for n in range(3)]) for j in x]) for i in range(2)]"
    assert value_of("f([5, 6, 7])", prelude) == [3, 3]


def test_names_of_the_file_win_over_new_built_ins():
    assert value_of("median([1, 2])", "let median(x) = 0") == 0
    source = PENGUINS + 'let mode = tree(data = penguins, target = "species")'
    assert value_of("mode(max_depth = 1).depth", source) == 1
    search = "let s = rank()\nga g { genes { x = bits(2) }, maximize = sum(x), select = s }"
    assert value_of("g.fitness", search) == 2
    own = "let row_number = 7\ndataset d { columns { x = [1] }, derive { y = row.x + row_number } }"
    assert value_of("d.y", own) == [8]


def test_functions_make_blocks():
    source = (
        PENGUINS
        + 'tree t { data = penguins, target = "species" }\nlet deep(n) = t(max_depth = n).depth'
    )
    assert value_of("concat(deep(3), [deep(n) for n in [1, 2]])", source) == [3, 1, 2]


def test_blocks_from_one_comprehension_are_told_apart_by_their_values():
    source = PENGUINS + 'tree t { data = penguins, target = "species" }'
    best = value_of("compare(learners = [t(max_depth = d) for d in [1, 3]]).best", source)
    assert best == "t(max_depth = 3)"


@pytest.mark.parametrize("count", [0, 2])
def test_records_with_named_columns_make_a_table_even_if_there_are_none(count):
    source = (
        f'dataset d {{ columns = ["b", "a"], rows = [{{ a = i, b = 1 }} for i in range({count})] }}'
    )
    table = mlw.run_source(source)["d"]
    assert (table.columns, table.rows()) == (["b", "a"], [(1, i) for i in range(count)])


def test_a_search_measures_how_far_a_comprehension_or_a_function_is_from_holding():
    source = """let small(v) = v <= 0.5
    ga g { genes { x = real(0, 100, size = 12) }, maximize = x[0], generations = 200
           subject_to = [all(small(x[i]) for i in range(12))] }"""
    assert mlw.run_source(source)["g"].feasible


def test_violation_sees_through_a_defined_name():
    source = (
        "ga g { genes { x = integer(8, 9) }, define { low = x <= 3 }, minimize = violation(low) }"
    )
    assert mlw.run_source(source)["g"].fitness == 5


def test_a_group_and_a_reasoner_take_them():
    source = (
        JOBS
        + """let weighed(t) = sum(r.hours * r.due for r in t)
    dataset all_jobs { from = jobs, derive { kind = row_number // 2 } }
    group g { data = all_jobs, by = "kind", compute { total = weighed(rows) } }
    let scaled(v, a, b) = sum(v * k for k in [a / b])
    cbr c { data = jobs, target = "due", features = ["hours"], retrieve { k = 1 }
            reuse { adapt { due = scaled(case.due, query.hours, case.hours) } } }
    let answer = solve(reasoner = c, queries = dataset(rows = [{ hours = 5 }])).due"""
    )
    run = mlw.run_source(source)
    assert (run["g"]["total"].to_list(), run["answer"].tolist()) == ([19, 18], [5])


SHOPS = """let total(t) = sum(t.y)
let label(r) = r.y
let same(t, shop) = t[t.shop == shop]
dataset t { columns { shop = range(40) % 4, x = range(40) % 7, y = range(40) % 2 } }
let picked = [r for r in t if r.shop == 1]
"""


@pytest.mark.parametrize(
    ("formula", "is_leak"),
    [
        ("label(row)", True),
        ("row.x + total(rows)", True),
        ("sum(r.y for r in rows if r.shop == row.shop)", True),
        ("sum(label(r) for r in t if r.shop == row.shop)", True),
        ("sum([r for r in t if r.shop == row.shop].y)", True),
        ("sum(same(t, row.shop).y)", True),
        ("row.x * sum(picked.y)", True),
        ("sum(for r in t { v = r.y * (r.shop == row.shop) }.v)", True),
        ("sum(r.x for r in t if r.shop == row.shop)", False),
        ("sum(row.x for row in rows) * row.shop", False),
    ],
)
def test_a_column_made_from_the_target_is_no_feature_whatever_names_it_passes(formula, is_leak):
    source = f"""{SHOPS}dataset u {{ from = t, derive {{ z = {formula} }} }}
    tree m {{ data = u, target = "y" }}"""
    features = [feature.name for feature in mlw.run_source(source)["m"].schema.features]
    assert ("z" not in features) == is_leak


def test_a_group_of_the_target_through_a_function_is_no_feature():
    source = (
        SHOPS
        + """group g { data = t, by = "shop", compute { z = total(rows), n = len(rows) } }
    join u { left = t, right = g, on = "shop" }
    tree m { data = u, target = "y" }"""
    )
    assert "z" not in [feature.name for feature in mlw.run_source(source)["m"].schema.features]


def test_a_saved_model_keeps_only_the_columns_that_it_runs_over():
    source = """dataset t { columns { x = [1, 2, 3, 4], who = ["a", "b", "c", "secret"] } }
    dataset u { from = t, derive { below = sum(r.x < row.x for r in t), y = 5 * (row_number > 1) }
                drop = ["who"] }
    tree m { data = u, target = "y", task = "regress", features = ["below"], prune = false }"""
    mlw.run_source(source, out="out")
    assert mlw.load("out/m.mlwm").predict({"x": [1.5, 9]}).tolist() == [0, 5]
    with zipfile.ZipFile("out/m.mlwm") as file:
        assert not any(b"secret" in file.read(name) for name in file.namelist())


FEATURES = """param power = 2
let grown(x) = for k in range(power) with y = 1 { y = y * x }.y[-1]
dataset d { path = "d.csv", derive { z = sum(grown(row.x) + i for i in range(2)) }, drop = ["x"] }
expect false
tree unused { data = d, target = "absent" }
"""
MAIN = """import "lib/features.mlw" as square
import "lib/features.mlw" as cube
  with { power = n }
param n = 3
tree m { data = square.d, target = "y" }
let both = [square.d.z[2], cube.d.z[2], cube.grown(2)]
"""


@pytest.fixture
def library():
    Path("lib").mkdir()
    Path("lib/d.csv").write_text("x,y\n" + "".join(f"{x},{'ab'[x > 10]}\n" for x in range(1, 21)))
    Path("lib/features.mlw").write_text(FEATURES)
    Path("main.mlw").write_text(MAIN)
    return Path("lib/features.mlw")


def test_imports_have_their_own_params_and_paths_and_go_into_a_saved_model(library):
    run = mlw.run("main.mlw", params={"n": 4}, out="out", report=True)
    assert (run.ok, run["both"].tolist()) == (True, [19, 163, 16])
    library.unlink()
    assert mlw.load("out/m.mlwm").predict({"x": [9, 12]}).tolist() == ["a", "b"]


def test_an_embedders_rows_do_not_reach_an_imported_dataset_of_that_name(library):
    run = mlw.run_source(MAIN + "dataset d {}", data={"d": {"x": [1]}})
    assert run["both"][0] == 19


def test_an_import_and_its_importer_know_a_file_as_the_same(library):
    source = """import "lib/features.mlw" as f
    dataset own { path = "lib/d.csv" }
    let sources = [f.d, own]"""
    tables = [block.result().table for block in mlw.run_source(source).values["sources"]]
    assert tables[0].recipe.source == tables[1].recipe.source


def test_errors_point_into_the_right_file(library):
    library.write_text(FEATURES.replace("y * x", "y * q"))
    (error,) = set(errors_of(MAIN))
    assert (Path(error.file), error.line) == (library, 2)
    assert "did you mean `power`" in error_of('import "lib/features.mlw" as f with { powr = 1 }')
    assert "did you mean `grown`" in error_of('import "lib/features.mlw" as f\nlet a = f.grow(1)')
    assert "absent.mlw" in error_of('import "absent.mlw" as f\nlet a = f.g(1) + f.x')


def test_a_circle_of_imports_is_an_error(library):
    library.write_text('import "../main.mlw" as back\n')
    Path("main.mlw").write_text('import "lib/features.mlw" as f\n')
    (error,) = mlw.check("main.mlw")
    assert "main.mlw -> features.mlw -> main.mlw" in error.message


SEARCH = """import "goal.mlw" as goal
ga a { genes { x = permutation(3) }, minimize = goal.cost(x) }
ga b { genes { x = permutation(3) }, maximize = goal.cost(x) + goal.best.fitness }
"""
GOAL = (
    JOBS
    + CLOCK
    + "let cost(o) = sum(clock(o).late) + 1\nga best { genes { x = bits(4) }, maximize = sum(x) }"
)


def test_the_cache_notices_an_edit_to_a_function(folder):
    def fitness():
        run = mlw.run_source(SEARCH, cache=folder / "cache")
        return run["a"].fitness, run.sections[0].outcome.cached

    Path("goal.mlw").write_text(GOAL)
    assert [fitness(), fitness()] == [(2, False), (2, True)]
    Path("goal.mlw").write_text(GOAL.replace(") + 1", ") - 1"))
    assert fitness() == (0, False)


def test_workers_give_the_same_results(folder):
    Path("goal.mlw").write_text(GOAL)
    runs = [mlw.run_source(SEARCH, jobs=jobs, out=f"out{jobs}") for jobs in (1, 2)]
    assert runs[1].diagnostics == []
    assert written(folder / "out1") == written(folder / "out2")
