"""Count the hand-set constants in folders or files: `python -m benchmarks.constants PATH...`.

A constant is a number in the source other than 0, 1 and 2, named or not, that is no index.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

import typer


def numbers(node: ast.AST) -> Iterator[float]:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield node.value
    is_range = isinstance(node, ast.Call) and ast.unparse(node.func) == "range"
    for child in [node.value] if isinstance(node, ast.Subscript) else ast.iter_child_nodes(node):
        yield from () if is_range else numbers(child)


def count(path: Path) -> int:
    files = path.rglob("*.py") if path.is_dir() else [path]
    return sum(n not in (0, 1, 2) for file in files for n in numbers(ast.parse(file.read_text())))


def main(paths: list[Path]) -> None:
    counts = {path: count(path) for path in paths}
    for path, constants in counts.items():
        print(f"{constants:5} {path}")
    print(f"{sum(counts.values()):5} in all")


if __name__ == "__main__":
    typer.run(main)
