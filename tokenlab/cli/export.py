"""The command `export`."""

import argparse
from math import inf
from pathlib import Path

from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.sources import NOTEBOOKS, store
from tokenlab.sources.catalog import CATALOG, size_in_words
from tokenlab.sources.translations import ENGLISH, checked_language

# What some free hosts take: in words, then as bytes in all, bytes in one file, and files.
HOSTS = {
    "GitHub Pages takes 1 GB in all, and git 100 MiB in one file": (10**9, 100 * 2**20, inf),
    "GitLab Pages takes 1 GB in all, in 200,000 files": (10**9, inf, 200_000),
    "Cloudflare Pages takes 20,000 files of 25 MiB each": (inf, 25 * 2**20, 20_000),
}


def export_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default="site", metavar="DIR", help="default: site")
    add("--lessons", type=Path, default=NOTEBOOKS, metavar="DIR", help="export these notebooks")
    add(
        "--with",
        dest="with_files",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="also publish these files, such as data or modules that your notebooks use",
    )
    add("--language", default=ENGLISH, metavar="CODE", help="of the front page: en, or zh")
    add("--no-solutions", action="store_true", help="leave out the exercises' solutions")
    add("--live", action="store_true", help="add lessons that run in the browser")
    add("--pyodide", type=Path, metavar="DIR", help="with --live: bundle this copy of Pyodide")
    add("--weights", action="store_true", help="with --live: add the weights of models too")
    add("--url", default="", help="the site's address; adds downloads for Colab and VS Code")


def export(args: argparse.Namespace) -> None:
    """Write the course as a static site. Its pages need no kernel and no network.

    With --live, every lesson also runs in the reader's browser, with real tokenizers.
    """
    from tokenlab.classroom.site.export import checked_url, export_site, exported
    from tokenlab.classroom.site.live import Options

    if not args.live and (args.pyodide or args.weights):
        raise TokenlabError("--pyodide and --weights are for lessons that run. Add --live.")
    url = checked_url(args.url) if args.url else ""
    language = checked_language(args.language)
    live = None
    if args.live:
        live = Options(args.pyodide)
        live.downloads.update(_gather(args.weights))
    folder, solutions = args.folder, not args.no_solutions
    count = export_site(args.lessons, folder, solutions, live, url, language, args.with_files)
    if not live:
        print(f"Wrote {count} pages. Open {folder / 'index.html'}")
        return
    _report_size([(folder / name).stat().st_size for name in exported(folder)])
    print("\nBy publishing this site, you pass on other people's work. Check their licences:")
    print("  JupyterLite: BSD-3-Clause")
    if live.pyodide:
        print("  Pyodide: MPL-2.0, with each library's own")
    for name in live.downloads:
        print(f"  {name}: {CATALOG[name].licence}")
    print(f"\nWrote {count} pages and the live lessons to {folder}. They need a web server.")
    print("To try them, run `python -m http.server` there, and open http://localhost:8000")


def _gather(weights: bool) -> dict[str, Path]:
    """Download what the site will offer. What cannot be had is left out."""
    found = {}
    for name, download in CATALOG.items():
        try:
            if weights or not download.is_weights:
                found[name] = store.locate(name)
        except Unavailable as error:
            print(f"{error} Until you export again, the live lessons go on without it.")
    if not weights:
        size = size_in_words(sum(each.size for each in CATALOG.values() if each.is_weights))
        print(f"Weights are left out, so some lessons use stand-ins. --weights adds {size}.")
    return found


def _report_size(sizes: list[int]) -> None:
    ours = sum(sizes), max(sizes), len(sizes)
    print(f"\nThe site takes {size_in_words(ours[0])} in {ours[2]:,} files.", end=" ")
    print(f"The largest has {size_in_words(ours[1])}.")
    for host, limits in HOSTS.items():
        fits = all(have <= limit for have, limit in zip(ours, limits))
        print(f"  {host}: {'it fits' if fits else 'it is TOO LARGE'}.")
