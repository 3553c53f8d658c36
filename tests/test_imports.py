"""No files import each other in a circle, not even for types alone."""

import ast
from graphlib import TopologicalSorter

from support import ROOT


def imports_by_module():
    files = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for root, pattern in [(ROOT, "mlflowlang/**/*.py"), (ROOT / "plugins", "mlw_*/**/*.py")]
        for path in root.glob(pattern)
    }
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                named = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[module] |= {name if name in files else node.module for name in named}
    return {module: used & files.keys() for module, used in graph.items()}


def test_imports_form_no_circle():
    graph = imports_by_module()
    assert "mlflowlang.expressions.terms" in graph["mlflowlang.expressions.evaluator"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)
