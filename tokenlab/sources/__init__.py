"""Where things come from: corpora, named models and downloads. Here, the folders that hold them."""

import os
from pathlib import Path

import platformdirs

from tokenlab.files import user_path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries them inside the package. In a checkout they stand beside it.
_HOME = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

DATA = _HOME / "data"
NOTEBOOKS = _HOME / "notebooks"
EXERCISES = NOTEBOOKS / "exercises"
QUESTIONS = NOTEBOOKS / "questions"
ROUTES = NOTEBOOKS / "routes"


def from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip().strip('"')  # cmd.exe's `set` keeps the quotes
    return user_path(value).absolute() if value else None


def cache_folder() -> Path:
    """TOKENLAB_CACHE, or else the place where this platform keeps caches."""
    usual = platformdirs.user_cache_path("tokenlab", appauthor=False, opinion=False)
    return from_environment("TOKENLAB_CACHE") or usual


def shelves() -> list[Path]:
    """The folders that hold one sub-folder per name, in the order they are searched."""
    models = from_environment("TOKENLAB_MODELS")
    return [models, cache_folder()] if models else [cache_folder()]
