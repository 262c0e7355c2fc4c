"""The command `fetch`."""

import argparse
from pathlib import Path

from tokenlab.errors import TokenlabError, Unavailable
from tokenlab.sources import cache_folder, shelves, store
from tokenlab.sources.catalog import CATALOG, Download, look_up, size_in_words


def fetch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="what to get (default: all)")
    parser.add_argument(
        "--to",
        type=Path,
        metavar="DIR",
        help="fill this folder, say on a USB stick, for TOKENLAB_MODELS to name",
    )
    parser.add_argument("--list", action="store_true", help="show sizes, and download nothing")


def fetch(args: argparse.Namespace) -> None:
    """Download what the lessons use, so that they run without a network.

    With no NAME, everything is downloaded. A NAME may also be a hub repository, owner/name.
    """
    from tokenlab.sources.downloads import try_anew  # other commands need not load httpx

    downloads = {name: look_up(name)[1] for name in args.names or CATALOG}
    target = args.to.absolute() if args.to else None
    if target and target.exists() and not target.is_dir():
        raise TokenlabError(f"{target} is a file.", "Give --to a folder.")
    _list(downloads, target)
    if args.list:
        return
    print()
    try_anew()
    failed = []
    for name in downloads:
        try:
            found = None if target else store.find(name)
            print(f"{name}: ready in {found or store.fill(name, target or cache_folder())}")
        except Unavailable as error:
            if len(downloads) == 1:
                raise
            print(error)
            failed.append(name)
    if target and len(failed) < len(downloads):
        print(f"\nTo use this folder, set TOKENLAB_MODELS to its path. Here that is {target}")
    if failed:
        raise Unavailable(
            f"{len(failed)} of {len(downloads)} could not be fetched: {', '.join(failed)}.",
            "The lessons run without them. Run the command again to try once more.",
        )


def _list(downloads: dict[str, Download], target: Path | None) -> None:
    width, missing = max(map(len, downloads)), 0
    for name, download in downloads.items():
        present = store.is_present(name) or bool(target and store.find(name, among=[target]))
        missing += 0 if present else download.size
        exact = all(file.sha256 for file in download.files)
        size = ("" if exact else "~") + size_in_words(download.size) if download.files else "?"
        state = "present" if present else "missing"
        print(f"{name:{width}}  {size:>7}  {state}  {download.description}")
    if total := sum(download.size for download in downloads.values()):
        left = size_in_words(missing) if missing else "nothing"
        print(f"\n{size_in_words(total)} in all; {left} to download.")
    print("Looked in", " and ".join(map(str, [target, *shelves()] if target else shelves())))
