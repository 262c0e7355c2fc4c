"""Which files beside the notebooks are published. Any other may be private, and stays out."""

import mimetypes
from collections.abc import Iterable, Iterator, Mapping
from html.parser import HTMLParser
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from IPython.core.inputtransformer2 import TransformerManager
from markdown_it import MarkdownIt
from nbformat import NotebookNode

from tokenlab.classroom.imports import imported_modules
from tokenlab.classroom.notebooks import visible_files
from tokenlab.errors import TokenlabError


def companions(
    source: Path, notebooks: Iterable[NotebookNode], solutions: bool, named: Iterable[Path]
) -> dict[str, Path]:
    """The pictures that are shown, the solutions and the named files, by their published names."""
    shown = {name for notebook in notebooks for name in _pictures(notebook)}
    found = {}
    for name, path in _files_in(source).items():
        is_solution = name.startswith("solutions/") and path.suffix == ".py"
        if name in shown or (solutions and is_solution):
            found[name] = path
    for typed in named:
        name, path = _located(typed, source)
        if not found.setdefault(name, path).samefile(path):
            raise TokenlabError(f"Two files would be published as {name}. Rename one of them.")
    return found


def _files_in(source: Path) -> dict[str, Path]:
    return {path.relative_to(source).as_posix(): path for path in visible_files(source)}


def _located(typed: Path, source: Path) -> tuple[str, Path]:
    """A file keeps its place among the lessons. One from elsewhere goes beside them."""
    path = source / typed if (source / typed).exists() else typed
    if path.is_dir():
        raise TokenlabError(f"--with takes files, and {typed} is a folder. Name each file in it.")
    if not path.is_file():
        raise TokenlabError(f"--with names {typed}, which is neither here nor in {source}.")
    path = path.parent.resolve() / path.name
    if path.is_relative_to(source.resolve()):
        return path.relative_to(source.resolve()).as_posix(), path
    return path.name, path


class _Images(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.addresses: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "img":
            self.addresses.append(dict(attrs).get("src") or "")


def _pictures(notebook: NotebookNode) -> Iterator[str]:
    """Read from the HTML that a reader gets, so a name in a comment or in code is no picture."""
    images, markdown = _Images(), MarkdownIt()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            images.feed(markdown.render(cell.source))
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            images.feed(data.get("text/html") or markdown.render(data.get("text/markdown", "")))
        images.reset()  # a tag that is left open ends with its cell
    for address in images.addresses:
        name = PurePosixPath(unquote(address.partition("?")[0].partition("#")[0])).as_posix()
        kind = mimetypes.guess_type(name)[0] or ""
        if kind.startswith("image/") or name.endswith((".webp", ".avif")):  # new to Python 3.13
            yield name


def mentioned_but_left_out(
    source: Path, notebooks: Iterable[NotebookNode], published: Mapping[str, Path]
) -> list[str]:
    """Files that a notebook seems to link to or to open."""
    text = "\n".join(cell.source for notebook in notebooks for cell in notebook.cells)
    return [
        name
        for name in _files_in(source)
        if name not in published
        and not name.endswith(".ipynb")
        and not name.startswith("solutions/")
        and (name in text or quote(name) in text)
    ]


def check_imports(
    source: Path, notebooks: Mapping[str, NotebookNode], published: Mapping[str, Path]
) -> None:
    """A live lesson would stop at an import of a file that is left out."""
    programs: list[tuple[str, str | bytes]] = [
        (f"{name}.ipynb", TransformerManager().transform_cell(cell.source))
        for name, notebook in notebooks.items()
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]
    programs += [
        (name, path.read_bytes()) for name, path in published.items() if path.suffix == ".py"
    ]
    left_out = _files_in(source).keys() - published.keys()
    for name, code in programs:
        if needed := sorted(left_out.intersection(_files_imported(code, name))):
            raise TokenlabError(
                f"{name} imports {' and '.join(needed)}, which the site would not have.",
                f"To publish it, add --with {' '.join(needed)}",
            )


def _files_imported(code: str | bytes, importer: str) -> Iterator[str]:
    """Every file that the imports could mean."""
    for parts in imported_modules(code, PurePosixPath(importer).parent.parts):
        for length in range(1, len(parts) + 1):
            stem = "/".join(parts[:length])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
