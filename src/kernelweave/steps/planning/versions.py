"""Digests of the code and the data behind a job, which Snakemake cannot see for itself."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

_SOURCE = Path(__file__).parents[3]
# Libraries whose upgrade can change a number, by the name under which they are imported.
_LIBRARIES = {
    "cv2": "opencv-python-headless",
    "highspy": "highspy",
    "numba": "numba",
    "numpy": "numpy",
    "PIL": "pillow",
    "scipy": "scipy",
    "torch": "torch",
    "transformers": "transformers",
}


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:12]


def files_digest(paths: Iterable[Path]) -> str:
    """By size and time of change: reading every image would make each start slow."""
    return digest([(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, paths)])


@cache
def code_digest(modules: frozenset[str]) -> str:
    """Covers these modules and all that they import. Comments and layout do not count."""
    return digest(sorted((module, _inspect(module)[0]) for module in _with_imports(modules)))


def numba_sources(module: str) -> list[Path]:
    """The files with compiled code among all that this module imports."""
    imported = _with_imports([module]) - {module}
    return [_file(name) for name in imported if "numba" in _inspect(name)[1]]


def _with_imports(modules: Iterable[str]) -> set[str]:
    seen, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in seen:
            seen.add(module)
            waiting += _inspect(module)[1]
    return seen


@cache
def _inspect(module: str) -> tuple[str, tuple[str, ...]]:
    if module in _LIBRARIES:
        return metadata.version(_LIBRARIES[module]), ()
    file = _file(module)
    tree = ast.parse(file.read_bytes())
    imports: list[str] = []
    templates = []
    for node in ast.walk(tree):
        imports += _imported(node)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # a docstring
        elif isinstance(node, ast.Constant) and node.value == "templates":
            templates = [path.read_bytes() for path in sorted(file.parent.glob("templates/*"))]
    return digest(ast.dump(tree), templates), tuple(imports)


def _imported(node: ast.AST) -> Iterator[str]:
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    for name in names:
        library = name.partition(".")[0]
        if library == "kernelweave":
            yield name if _file(name).exists() else name.rpartition(".")[0]
        elif library in _LIBRARIES:
            yield library


def _file(module: str) -> Path:
    path = _SOURCE.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
