"""Each mistake gives one error that names its cause."""

import subprocess
import sys

import pytest
from support import error_of, errors_of

import mlflowlang as mlw

BITS = "genes { b = bits(3) }, maximize = sum(b)"
ORDER = "genes { p = permutation(3) }, maximize = p[0]"
TWO = "genes { x = real(0, 1) }, minimize { a = x, b = -x }"


def gene(kind):
    return f"genes {{ x = {kind} }}, maximize = sum(x)"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (gene("real(5, 1)"), "wrong way round: 5 is above 1"),
        (gene("integer([0, 9], [1, 2])"), "wrong way round: 9 is above 2"),
        (gene("real([0, 0], 1, size = 3)"), "do not match"),
        (gene("integer(0.5, 3)"), "whole number"),
        (gene("real(0, 1, gray = true)"), "needs `bits`"),
        (gene("choice([])"), "at least 1 item"),
        (gene("choice([roulette()])"), "or an operator"),
        (gene("bits(1e13)"), "these genes would need"),
        (gene("real(0, 1, size = [1e7, 1e7])"), "these genes would need"),
        (f"{BITS}, population = 1e12", "this population would need"),
        (f"{BITS}, population = 1", "at least 2"),
        ("genes { b = bits(3) }", "`maximize` or `minimize`"),
        ("genes { b = bits(3) }, maximize = b", "expected one number"),
        (f"{BITS}, define {{ b = 1 }}", "already a gene"),
        (f"{BITS}, until = sum(b) > 1", "`b`"),
        (f'{BITS}, initial {{ b = ["01"] }}', "not 3 bits"),
        (f"{BITS}, initial {{ b = [0, 1, 1] }}", "one value of the gene for each individual"),
        (f'{BITS}, initial {{ c = ["011"] }}', "no gene `c`"),
        (f'{BITS}, population = 2, initial {{ b = ["011", "011", "011"] }}', "3 values"),
        (f"{ORDER}, initial {{ p = [[0, 1, 1]] }}", "1 comes more than once"),
        (gene("real(0, 1)") + ", initial { x = [2] }", "2 is not a number from 0 to 1"),
        (gene("integer(0, 3)") + ", initial { x = [1.5] }", "not a whole number"),
        (gene("choice([1, 2])") + ", initial { x = [3] }", "3 is not one of [1, 2]"),
        (f"{ORDER}, mutate = flip()", "`flip` does not fit the permutation gene `p`"),
        (f"{BITS}, crossover {{ b = pmx() }}", "`pmx` does not fit the bits gene `b`"),
        (gene("real([0, 1], 2)") + ", mutate = swap()", "bounds differ"),
        (f"{ORDER}, improve = two_opt([[0, 1], [1, 0]])", "2 stops"),
        (f"{ORDER}, improve = two_opt([[0, 1], [2, 0]])", "symmetric"),
        (f"{ORDER}, improve = two_opt([1, 2, 3])", "square matrix"),
        (f"{BITS}, elite = 100", "no room for children"),
        (f"{BITS}, islands = 51", "too small for 51 islands"),
        (f"{BITS}, islands = 4, migrate = ring(5, 25)", "would replace all"),
        (f'{BITS}, watch = ["1*"]', "3 characters"),
        (f'{ORDER}, watch = ["1**"]', "of bits"),
        (f"{TWO}, until = best < 1", "no `best`"),
        (f"{TWO}, elite = 1", "NSGA-II"),
    ],
)
def test_the_check_finds(options, words):
    (found,) = mlw.check_source(f"ga g {{ {options} }}")
    assert words in f"{found.message} {found.hint}"
    assert found.line == 1


def test_several_objectives_have_no_best():
    (found,) = mlw.check_source(f"ga g {{ {TWO} }}\nlet y = g.best")
    assert "`front`" in found.hint


@pytest.mark.parametrize(
    ("function", "more", "words"),
    [
        (
            lambda n: 1 / (n - 4),
            "",
            "ZeroDivisionError: division by zero, on the candidate { n = 4 }",
        ),
        (lambda n: 1 / (n - 4), "subject_to = n > 2", "{ n = 4 }"),
        (lambda n: 1 / 0, 'on_error = "skip"', "every candidate failed"),
        (lambda n: float("nan"), "", "missing (NaN) or infinite for every individual"),
        (lambda n: None, "subject_to = n > 2", "for every feasible individual"),
        (lambda n: [n, n], "", "expected one number"),
        (lambda n: "high", "", "expected numbers"),
    ],
)
def test_a_bad_fitness_function(function, more, words):
    source = f"ga g {{ genes {{ n = integer(0, 9) }}, maximize = f(n), {more} }}"
    assert words in error_of(source, functions={"f": function})


def test_an_invalid_initial_value_is_pointed_at():
    (error,) = errors_of(f'ga g {{ {BITS}, initial {{ b = [\n"011",\n"0x1"] }} }}')
    assert (error.line, error.column) == (3, 1)


def test_checking_loads_no_numba():
    source = (
        f"let c = cos(range(5000))\nga g {{ {ORDER}, improve = two_opt(distances(c[:3], c[:3])) }}"
    )
    script = (
        f"import sys, mlflowlang as m; print(m.check_source({source!r}), 'numba' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["[]", "False"]
