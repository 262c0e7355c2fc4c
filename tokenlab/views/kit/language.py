"""Choose the language of a running notebook."""

import sys
import warnings
from collections import deque
from functools import cache
from typing import Any

from tokenlab.errors import TokenlabError
from tokenlab.sources import translations
from tokenlab.views.kit import plots, wording


def use_language(language: str, lesson: str = "") -> None:
    """From now on, checks, views and widgets use this language, with the words of this lesson.

    A translated lesson's set-up cell calls it.
    """
    from IPython import get_ipython

    language = translations.checker_language = translations.checked_language(language)
    wording.chosen = None
    if language != translations.ENGLISH and hasattr(shell := get_ipython(), "kernel"):
        wording.chosen = wording.Wording(translations.phrases(language, lesson))
        _translate_displays(shell)
        _caption_prints(shell)


@cache  # once for a shell
def _translate_displays(shell: Any) -> None:
    in_english = shell.display_formatter.format

    def translated(shown: Any, *args: Any, **options: Any) -> tuple[dict, dict]:
        caption = plots.translate_figure(shown) if hasattr(shown, "savefig") else ""
        data, metadata = in_english(shown, *args, **options)
        is_ours = type(shown).__module__.startswith("tokenlab.")
        if caption and "image/png" in data:
            data["text/html"] = f'<img src="data:image/png;base64,{data["image/png"]}">{caption}'
        elif wording.chosen and is_ours and "text/html" in data:
            data["text/html"] = str(wording.chosen.view(data["text/html"]))
        return data, metadata

    shell.display_formatter.format = translated


class _Overheard:
    """A stream that also keeps the last things written to it."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.heard = stream, deque[str](maxlen=1000)

    def write(self, text: str) -> int:
        self.heard.append(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@cache
def _caption_prints(shell: Any) -> None:
    """After each cell, say again what it printed, what it warned of, and an error of ours."""
    from IPython.display import display

    sys.stdout = stream = _Overheard(sys.stdout)
    show_warning = warnings.showwarning

    def overheard(message: Warning | str, *place: Any, **options: Any) -> None:
        stream.heard.append(f"\n{message}\n")
        show_warning(message, *place, **options)

    warnings.showwarning = overheard

    def caption(result: Any) -> None:
        if isinstance(error := getattr(result, "error_in_exec", None), TokenlabError):
            stream.heard.append(f"\n{error}")
        if wording.chosen and (said := wording.chosen.under_print("".join(stream.heard))):
            display({"text/html": str(said)}, raw=True)
        stream.heard.clear()

    shell.events.register("post_run_cell", caption)
