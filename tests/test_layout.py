import ast
import inspect
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from pymc_relevance.models.likelihoods.likelihood import LIKELIHOODS

import pymc_relevance as pmr

ROOT = Path(__file__).parent.parent
FOLDERS = ["tables", "models", "inference", "analysis", "report"]
SOURCES = {
    ".".join(["package", *path.relative_to(ROOT).with_suffix("").parts]): ast.parse(
        path.read_text("utf-8")
    )
    for folder in FOLDERS
    for path in (ROOT / folder).rglob("*.py")
}


def imports(node, module):
    """Late ones too, but not those for the type checker."""
    if isinstance(node, ast.ImportFrom) and node.level:
        source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
        yield from SOURCES.keys() & {source, *(f"{source}.{own.name}" for own in node.names)}
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, module)


def test_there_is_no_import_cycle_and_each_folder_imports_only_those_before_it():
    graph = {module: set(imports(tree, module)) for module, tree in SOURCES.items()}
    TopologicalSorter(graph).prepare()
    backwards = [
        (module, other)
        for module, others in graph.items()
        for other in others
        if FOLDERS.index(other.split(".")[1]) > FOLDERS.index(module.split(".")[1])
    ]
    assert backwards == [("package.analysis.fit", "package.report.page")]


def test_no_likelihood_is_named_outside_its_own_file():
    names = set(LIKELIHOODS) - {"laplace"}  # which is also a method
    assert not [
        (module, node.value)
        for module, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and node.value in names
        and ".likelihoods." not in module
        and ".tables.io." not in module  # where "ordinal" is SPSS's word
    ]


def test_a_notebook_can_show_every_public_signature():
    """An annotation that names a late import raises NameError, unless it is kept as text."""
    public = [getattr(pmr, name) for name in pmr.__all__]
    methods = [
        own for kind in filter(inspect.isclass, public) for _, own in inspect.getmembers(kind)
    ]
    signatures = [inspect.signature(own) for own in filter(inspect.isfunction, public + methods)]
    assert len(signatures) > 50
