"""The command `lab`."""

import argparse
import json
import os
import sysconfig
import tempfile
from pathlib import Path
from urllib.parse import quote

from tokenlab.classroom.copies import Copied, copy_lessons, language_of
from tokenlab.errors import TokenlabError
from tokenlab.files import user_path, write_whole
from tokenlab.sources import NOTEBOOKS
from tokenlab.sources.translations import ENGLISH, checked_language, sayings

FIRST_LESSON = "two_hours.ipynb"


def lab_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    add, either = parser.add_argument, argparse.BooleanOptionalAction
    add("folder", nargs="?", default="tokenlab-lessons", metavar="DIR", help="default: %(default)s")
    add("--fresh", action=either, help="copies without outputs, for a class to predict them")
    add("--solutions", action=either, help="whether to copy the exercises' solutions too")
    add("--language", metavar="CODE", help="en, or zh for Chinese; the folder remembers it")
    add("--route", metavar="30|90|FILE", help="also write that lecture as slides, and open it")
    add("--copy-only", action="store_true", help="do not start JupyterLab")
    add("--port", type=int, metavar="N", help="JupyterLab's port; default: 8888, if it is free")
    parser.set_defaults(passed_on=[])


def lab(args: argparse.Namespace) -> None:
    """Copy the lessons into a working folder, and open them in JupyterLab.

    A notebook that you have changed is never overwritten. Options that this command does not know,
    such as --no-browser, go to JupyterLab.
    """
    folder = user_path(args.folder).resolve()
    options = _options_for_jupyter(args)
    if args.route and folder == NOTEBOOKS:
        raise TokenlabError("A lecture cannot go among the originals. Name another folder.")
    language = checked_language(args.language) if args.language else language_of(folder)
    if args.language and folder == NOTEBOOKS:
        raise TokenlabError("The originals stay in English. Name another folder.")
    with tempfile.TemporaryDirectory() as scratch:
        lectures = [_lecture(args.route, language, Path(scratch))] if args.route else []
        if folder != NOTEBOOKS:  # an author opens the originals with `tokenlab lab notebooks`
            _report(
                folder,
                copy_lessons(NOTEBOOKS, folder, args.fresh, args.solutions, lectures, language),
            )
    first = lectures[0].name if lectures else FIRST_LESSON
    if lectures:
        print(f"The lecture is {folder / first}. Its second cell says how to present it.")
    if not args.copy_only:
        with tempfile.TemporaryDirectory() as config:
            _choose_menus(language, Path(config))
            _open(folder, first, options, config)


def _choose_menus(language: str, config: Path) -> None:
    """Only as a default: a choice under Settings, Language still counts."""
    if language != ENGLISH:
        say = sayings(language)
        settings = {"@jupyterlab/translation-extension:plugin": {"locale": say("en_US")}}
        file = config / "labconfig" / "default_setting_overrides.json"
        write_whole(file, json.dumps(settings).encode())


def _options_for_jupyter(args: argparse.Namespace) -> list[str]:
    for word in args.passed_on:
        if args.copy_only or not word.startswith("-"):
            raise TokenlabError(f"What is {word!r}? Write JupyterLab's options as --name=value.")
        from jupyterlab.labapp import LabApp

        name = word.lstrip("-")
        # After a space, the option's value would be taken for the lessons' folder.
        if "=" not in name and (name in LabApp.aliases or "." in name):
            raise TokenlabError(f"Write JupyterLab's option as {word}=VALUE, with no space.")
    if args.port is None:
        return list(args.passed_on)
    if not 0 <= args.port <= 65535:
        raise TokenlabError(f"There is no port {args.port}. Choose one up to 65535, such as 8890.")
    return [*args.passed_on, f"--port={args.port}"]


def _lecture(name: str, language: str, scratch: Path) -> Path:
    import nbformat

    from tokenlab.classroom.routes import read_route
    from tokenlab.classroom.routes.slides import lecture

    route = read_route(name)
    path = scratch / f"lecture_{route.file.stem}.ipynb"
    write_whole(path, nbformat.writes(lecture(route, language)).encode())
    return path


def _report(folder: Path, report: Copied) -> None:
    print(f"Your lessons are in {folder} ({len(report.written)} files copied).")
    for name in report.outdated:
        print(f"{name} has a newer version. Yours has changes, and is kept.")
    for name in report.kept:
        print(f"{name} has changes, and is kept as it is.")
    if report.outdated or report.kept:
        print("To get a new copy of one, rename yours and run this command again.")


def _open(folder: Path, first: str, options: list[str], config: str) -> None:
    from jupyterlab.labapp import LabApp

    from tokenlab.classroom.notebooks import JUPYTER_CONFIG

    # So that `tokenlab fetch` also works in JupyterLab's terminal.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    configured = [os.environ.get("JUPYTER_CONFIG_PATH"), str(JUPYTER_CONFIG), config]
    if not any(folder.glob("lecture_*.ipynb")):  # in a lesson, the button for slides only confuses
        configured.append(str(JUPYTER_CONFIG / "no_slides"))
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, configured))
    os.chdir(folder)
    settings = [f"--LabApp.default_url=/lab/tree/{quote(first)}", f"--ServerApp.root_dir={folder}"]
    settings.append("--LabApp.expose_app_in_browser=True")  # for views/kit/typed_text.js
    if not any(option.startswith(("--ip", "--ServerApp.ip")) for option in options):
        settings.append("--ip=127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        settings.append("--allow-root")
    print("Starting JupyterLab. Press Ctrl-C twice to stop it.", flush=True)
    LabApp.launch_instance([*settings, *options])
