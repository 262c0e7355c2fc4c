"""Sphinx's settings for the pages to read."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from docutils import nodes
from sphinx import locale

from tokenlab.classroom.site import playground
from tokenlab.sources.translations import sayings

project = html_title = "tokenlab"
extensions = ["myst_nb", "tokenlab.classroom.site.finding"]
source_suffix = {".ipynb": "myst-nb", ".sphinx": "restructuredtext"}
include_patterns = ["*.ipynb", "*.sphinx", "solutions/**"]
smartquotes = False  # a lesson's quotes and dashes are often its subject

nb_execution_mode = "off"
# A page shows each widget's still picture, never its model, and runs no output's script.
nb_mime_priority_overrides = [
    ("html", "application/vnd.jupyter.widget-view+json", None),
    ("html", "application/javascript", None),
]
# Markdown as Jupyter reads it: with no directives.
myst_gfm_only = True

html_theme = "furo"
html_theme_options: dict[str, Any] = {"top_of_page_buttons": []}
templates_path = ["templates"]
html_static_path = ["site.css", "search.js"]
html_css_files = ["site.css"]
pygments_dark_style = "github-dark-high-contrast"
html_copy_source = html_use_index = html_show_copyright = html_show_sphinx = False


def drop_outside_pictures(app: Any, page: nodes.document) -> None:
    """Sphinx would publish any file that a picture's path leads to."""
    for image in list(page.findall(nodes.image)):
        if ".." in Path(unquote(image["uri"])).parts:
            image.replace_self(nodes.Text(image.get("alt", "")))


def setup(app: Any) -> None:
    facts = json.loads(Path(app.srcdir, "site.json").read_bytes())
    say = sayings(facts["language"])
    app.config.nb_code_prompt_show = say("Show the code")
    app.config.nb_code_prompt_hide = say("Hide the code")
    app.connect("doctree-read", drop_outside_pictures, priority=100)
    if "playground" in facts:
        context = playground.for_template(facts["playground"]["downloads"], facts["language"])
        app.connect("html-collect-pages", lambda _: [("playground", context, "playground.html")])
    # The theme asks Sphinx to translate these, and Sphinx does not know them.
    ours = {"Next": say("Next"), "Previous": say("Previous"), "On this page": say("On this page")}
    names = {"site": facts, "say": say, "_": lambda text: ours.get(text) or str(locale._(text))}
    app.connect("html-page-context", lambda _a, _p, _t, context, _d: context.update(names))
