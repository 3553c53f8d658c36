import enum
import os
import subprocess
import sys
import types
import zipfile
from collections import namedtuple

import numba
import numpy as np
import pytest

import mlflowlang as mlw
from mlflowlang.sdk.kernel_sources import source_digest

PACKAGE = {
    "__init__": "",
    "constants": "STEP = {step}",
    "inner": "import mlflowlang as mlw\nfrom demo.constants import STEP\n"
    "@mlw.kernel\ndef advance(x): return x + STEP",
    "outer": "import mlflowlang as mlw\nfrom demo import inner\n"
    "@mlw.kernel\ndef twice(x): return inner.advance(inner.advance(x))\n"
    "@mlw.kernel\ndef square(x): return x * x",
}
ASK = """
from demo.inner import advance
from demo.outer import square, twice
print(twice(0), advance(0), square(3), *[len(k.stats.cache_hits) for k in (twice, square)])
"""


def wheel(folder, step):
    path, info = folder / f"demo-{step}-py3-none-any.whl", f"demo-{step}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in PACKAGE.items():
            archive.writestr(f"demo/{name}.py", text.format(step=step))
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: demo\nVersion: {step}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", "")
    return path


def test_an_upgrade_recompiles_what_it_changed_and_nothing_else(tmp_path):
    prefix = tmp_path / "prefix"
    site = prefix / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"
    environment = os.environ | {"PYTHONPATH": str(site)}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, env=environment, text=True).split()

    def install(step):
        options = ["-qU", "--no-index", "--disable-pip-version-check", "--prefix", prefix]
        python("-m", "pip", "install", *options, wheel(tmp_path, step))

    install(1)
    assert python("-c", ASK) == ["2", "1", "9", "0", "0"]
    install(50)
    assert python("-c", ASK) == ["100", "50", "9", "0", "1"]


def module(text, **given):
    made = types.ModuleType("made")
    vars(made).update(given, mlw=mlw, numba=numba)
    exec(text, vars(made))
    return made


def imported(path):
    """Afresh, as another process would."""
    made = sys.modules["on_disk"] = types.ModuleType("on_disk")
    exec(compile(path.read_text(), path, "exec"), vars(made))
    return made


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:900] + bytes(50) + content[950:],
    ],
)
def test_a_damaged_entry_is_compiled_again(damage, tmp_path):
    path = tmp_path / "on_disk.py"
    path.write_text("import mlflowlang as mlw\n@mlw.kernel\ndef double(x): return 2 * x")
    assert imported(path).double(2) == 4
    (entry,) = (tmp_path / "__pycache__").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    for hits in (0, 1):
        double = imported(path).double
        assert (double(2), len(double.stats.cache_hits)) == (4, hits)


def test_a_c_callback_is_cached_and_follows_its_constants(tmp_path, monkeypatch):
    path = tmp_path / "on_disk.py"
    path.write_text(
        "import os, mlflowlang as mlw\nSCALE = int(os.environ['SCALE'])\n"
        "@mlw.kernel(c_signature='int64(int64)')\ndef scale(x): return SCALE * x"
    )
    for scale, hits in [(2, 0), (2, 1), (3, 0)]:
        monkeypatch.setenv("SCALE", str(scale))
        callback = imported(path).scale
        assert (callback.ctypes(5), callback.cache_hits) == (5 * scale, hits)


@pytest.mark.parametrize(
    ("use", "make"),
    [
        ("used", lambda n: n),
        ("used[0]", lambda n: np.array([n])),
        ("used[1][0]", lambda n: (0, (n,))),
        ("used.N", lambda n: module(f"N = {n}")),
        ("used.inner.N", lambda n: module("", inner=module(f"N = {n}"))),
        ("used.A", lambda n: enum.IntEnum("Kind", {"A": n})),
        ("used(1, 2).a", lambda n: namedtuple("Pair", ["a b", "b a"][n - 1])),
        ("used()", lambda n: module(f"def f(x={n}): return x").f),
        ("used()", lambda n: module("f = (lambda n: lambda: n)(N)", N=n).f),
        ("used()", lambda n: module(f"@mlw.kernel(fastmath={n == 1})\ndef f(): return f()").f),
        ("[used for _ in range(2)]", lambda n: n),
        ("used()", lambda n: numba.extending.intrinsic(module("def f(t): return N", N=n).f)),
    ],
)
def test_the_digest_follows_whatever_a_kernel_uses(use, make):
    def digest(n, unused):
        return source_digest(module(f"def k(): return {use}", used=make(n), unused=unused).k)

    assert digest(1, "a") == digest(1, "b") != digest(2, "a")
