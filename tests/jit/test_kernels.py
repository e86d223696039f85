import ast

from stream_gnm.jit.sources import PACKAGE

MOST_ARGUMENTS = 6
DECORATORS = {"kernel", "lean_kernel", "helper"}


def compiled_functions():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            decorators = getattr(node, "decorator_list", ())
            if DECORATORS & {ast.unparse(each).rpartition(".")[2] for each in decorators}:
                yield f"{file.relative_to(PACKAGE).as_posix()}:{node.name}", node


def test_no_kernel_or_helper_takes_more_than_six_arguments():
    counts = {
        name: sum(isinstance(node, ast.arg) for node in ast.walk(function.args))
        for name, function in compiled_functions()
    }
    assert counts["jit/maths.py:clip"] == 2
    assert {name: count for name, count in counts.items() if count > MOST_ARGUMENTS} == {}
