import ast
import graphlib
import importlib.util

from support import PROJECT

LAYERS = {"cli": 2, "testing": 2, "sandbox": 2, "__main__": 2, "containerd": 1, "cni": 1}


def test_imports_point_one_way():
    graph = {}
    for path in PROJECT.glob("confmerge/**/*.py"):
        parts = path.relative_to(PROJECT).with_suffix("").parts
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom) and node.level
        ]
        names = [
            "." * node.level + name
            for node in imports
            for name in ([node.module] if node.module else [alias.name for alias in node.names])
        ]
        graph[".".join(parts)] = {importlib.util.resolve_name(name, ".".join(parts[:-1])) for name in names}
    for module, imported in graph.items():
        own = module.split(".")[1]
        for other in {name.split(".")[1] for name in imported} - {own}:
            assert other not in LAYERS or LAYERS[other] < LAYERS.get(own, 0) or LAYERS.get(own) == 2, (
                module,
                other,
            )
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle
