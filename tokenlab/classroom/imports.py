"""What a piece of Python imports, read from its text. Nothing is run."""

import ast
from collections.abc import Iterator, Sequence


def imported_modules(code: str | bytes, package: Sequence[str] = ()) -> Iterator[list[str]]:
    """Each name in its parts: `from a.b import c` gives [a, b, c], though c may be a function.

    `package` is where the code lies, for an import that starts with a dot.
    """
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):  # such code imports nothing
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = list(package[: len(package) + 1 - node.level]) if node.level else []
            start += node.module.split(".") if node.module else []
            yield from ([*start, alias.name] for alias in node.names)
