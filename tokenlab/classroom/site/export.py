"""One export, from the lessons to the finished folder."""

import copy
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from tokenlab.classroom.editions import ABOUT, edition, for_jupyter
from tokenlab.classroom.notebooks import read_notebook, visible_files
from tokenlab.classroom.site import lesson_page
from tokenlab.classroom.site import live as live_lessons
from tokenlab.classroom.site.companions import check_imports, companions, mentioned_but_left_out
from tokenlab.classroom.site.pages import build_pages, front_page, link_to_pages
from tokenlab.classroom.site.wheels import own_wheel
from tokenlab.errors import TokenlabError
from tokenlab.files import write_whole
from tokenlab.sources import NOTEBOOKS
from tokenlab.sources.translations import ENGLISH, languages, sayings

RECORD = ".tokenlab-site"  # lists what an export wrote, which the next one may replace
INSTALL = """\
# Installs the course's package, if it is missing. Run this cell first.
from importlib.util import find_spec

if not find_spec("tokenlab"):
    %pip install --quiet --requirement {url}/downloads/requirements.txt"""


def export_site(
    source: Path,
    folder: Path,
    solutions: bool = True,
    live: live_lessons.Options | None = None,
    url: str = "",
    language: str = ENGLISH,
    with_files: Iterable[Path] = (),
) -> int:
    """Build the site, and only then put it in the folder. Returns how many pages there are.

    The pages in `language` are at the top, and those in each other language in a folder.
    """
    paths = [path for path in visible_files(source, "*.ipynb") if path.parent == source]
    if not paths:
        raise TokenlabError(f"{source} holds no notebook. Name the folder with the lessons.")
    codes = languages() if source == NOTEBOOKS else [ENGLISH]  # we translate only our own
    homes = {code: f"{code}/" for code in codes} | {language: ""}
    editions = {
        code: {
            path.stem: edition(read_notebook(path), path.stem, code, solutions) for path in paths
        }
        for code in homes
    }
    lessons = editions[ENGLISH]
    others = companions(source, lessons.values(), solutions, with_files)
    if live:
        check_imports(source, lessons, others)
    for name in mentioned_but_left_out(source, lessons.values(), others):
        warnings.warn(f"A notebook names {name}. It is published only with --with.", stacklevel=2)
    _refuse_others_files(folder, ["index.html"])  # the usual case, before the long wait
    folder.mkdir(parents=True, exist_ok=True)
    # Away from the folder, so that an export that is killed leaves nothing there to be published.
    with tempfile.TemporaryDirectory(prefix="tokenlab-site-") as scratch:
        work, site = Path(scratch).resolve(), Path(scratch, "site").resolve()
        offers = {"url": url, "live": bool(live), **(live_lessons.for_pages(live) if live else {})}
        count = 0
        for code, home in homes.items():
            facts = offers | _facts_of(code, homes)
            count += build_pages(editions[code], others, facts, work / code, site / home)
            if url:
                _write_downloads(editions[code], url, home, site)
        if live:
            _write_live_lessons(editions, others, live, work / "live", site)
            fronts = {code: f"{home}{front_page(lessons)}.html" for code, home in homes.items()}
            lesson_page.add_to(site / "live", fronts)
        for home in homes.values():
            _copy_beside_pages(others, site / home)
        _move_in(site, folder)
    return count


def _facts_of(language: str, homes: Mapping[str, str]) -> dict[str, object]:
    """What the templates need to know about one language's pages."""
    top = "../" if homes[language] else ""
    twins = []
    for code in sorted(homes.keys() - {language}):
        say = sayings(code)
        twins.append({"code": code, "name": say("English"), "home": top + homes[code]})
    about = "" if language == ENGLISH else sayings(language)(ABOUT)
    files = lesson_page.folder_of(language)
    return {"language": language, "top": top, "twins": twins, "files": files, "about": about}


def _write_live_lessons(
    editions: Mapping[str, Mapping[str, NotebookNode]],
    others: Mapping[str, Path],
    options: live_lessons.Options,
    work: Path,
    site: Path,
) -> None:
    notebooks: dict[str, NotebookNode] = {}
    beside: dict[str, Path] = {}
    for code, lessons in editions.items():
        folder = lesson_page.folder_of(code)
        notebooks |= {folder + name: for_jupyter(each, code) for name, each in lessons.items()}
        beside |= {folder + name: path for name, path in others.items()}
    live_lessons.build(notebooks, beside, options, work, site)


def _copy_beside_pages(others: Mapping[str, Path], home: Path) -> None:
    for name, path in others.items():
        if (home / name).exists():
            raise TokenlabError(f"The site has its own {name}. Rename {path}.")
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, home / name)


def checked_url(url: str) -> str:
    """It is written into a command, so anything that a shell could act on is spelled with %."""
    url = url.strip()
    if not re.fullmatch(r"https?://[\w.-]+(:\d+)?(/[^?#]*)?", url, re.ASCII):
        raise TokenlabError(
            f"{url!r} is not a site's address. Write --url like https://example.org/course."
        )
    return quote(url.removesuffix("index.html").rstrip("/"), safe=":/%")


def _write_downloads(
    notebooks: Mapping[str, NotebookNode], url: str, home: str, site: Path
) -> None:
    """For Colab and VS Code, where a lesson stands alone and the package may be missing."""
    # The wheel's name changes with the package, so a downloaded lesson asks this file for it.
    wheel = f"{url}/wheels/{own_wheel(site, with_lessons=True)}\n"
    write_whole(site / "downloads" / "requirements.txt", wheel.encode())
    for name, original in notebooks.items():
        notebook = copy.deepcopy(original)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = link_to_pages(cell.source, f"{url}/{home}")
        first = nbformat.v4.new_code_cell(INSTALL.format(url=url), id="install-tokenlab")
        if notebook.nbformat_minor < 5:  # older notebooks may not have ids
            del first["id"]
        notebook.cells.insert(0, first)
        write_whole(site / home / "downloads" / f"{name}.ipynb", nbformat.writes(notebook).encode())


def exported(folder: Path) -> set[str]:
    """The names of the files that the last export wrote."""
    record = folder / RECORD
    return set(record.read_text(encoding="utf-8").splitlines()) if record.is_file() else set()


def _refuse_others_files(folder: Path, names: list[str]) -> None:
    ours = exported(folder)
    if theirs := [name for name in names if (folder / name).exists() and name not in ours]:
        raise TokenlabError(f"{folder / theirs[0]} is not from an export. Name an empty folder.")


def _move_in(site: Path, folder: Path) -> None:
    if not (folder / ".nojekyll").exists() or ".nojekyll" in exported(folder):
        (site / ".nojekyll").touch()  # or GitHub Pages leaves out folders such as _static
    names = sorted(path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file())
    _refuse_others_files(folder, names)
    earlier = exported(folder)
    # Recorded first, so that an export that stops half-way is finished by the next.
    write_whole(folder / RECORD, "\n".join(sorted({*earlier, *names})).encode())
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(site / name, folder / name, copy_function=shutil.copyfile)
    _remove(earlier.difference(names), folder)
    write_whole(folder / RECORD, "\n".join(names).encode())


def _remove(outdated: set[str], folder: Path) -> None:
    """Also the folders that held those files, and the drafts that tokenlab 0.1 could leave."""
    emptied = {parent for name in outdated for parent in Path(name).parents}
    for path in sorted(folder.rglob("*"), reverse=True):  # a folder comes after what is in it
        name = path.relative_to(folder)
        if name.as_posix() in outdated and path.is_file():
            path.unlink()
        elif name in emptied and path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    for draft in folder.glob(".draft-????????"):
        if (draft / ENGLISH).is_dir():
            shutil.rmtree(draft)
