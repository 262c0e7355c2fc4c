"""List what needs translating: python -m tests.notebooks.translate LANGUAGE [FILE...] [--update]

With --update, the language's files get every English text of today. Where a text has changed,
its old translation is kept, marked "fuzzy": correct it, and remove the mark. A FILE is the start of
a name in notebooks/translations/LANGUAGE/:

  03_byte_pair_encoding.po   a lesson's paragraphs, headings, table rows and folded cells' comments
  exercises/, questions/     tasks, hints and questions
  outputs/03.po              a lesson's titles, headers, plots and controls
  outputs/shared.po          the package's controls, notices and widgets' errors
  interface.po               verdicts, homework, slides and the site

Use the glossary's terms, and name a control by its words on the screen. Keep the code spans, links,
layout and numbers. Numbers are compared by value, so 12M can be 1200 万. Beside Chinese
punctuation, ** needs a space on its outer side.

In outputs/, an entry is one sentence or label. {n1} stands for a number, and {x1} for any text.
"| start |" is a few words alone in a table's cell or on a line: keep the bars. For an example text,
a token or a name, copy the English.

Four entries in interface.po are settings:

  English                   the language's own name
  en                        Sphinx's code for it
  en_US                     the code of JupyterLab's language pack; add that to pyproject.toml
  This is a translation...  who made it, and who has checked it
"""

import argparse
import ast
import difflib
import re
from decimal import Decimal
from functools import cache

import polib
from markdown_it import MarkdownIt

from tests.notebooks import phrases
from tests.notebooks.lessons import read
from tests.support import ROOT
from tokenlab.classroom.editions import prose_of, short_name
from tokenlab.classroom.routes import OURS, read_route
from tokenlab.exercises.catalog import by_lesson
from tokenlab.exercises.multiple_choice import lessons_with_questions, read_questions
from tokenlab.files import write_whole
from tokenlab.sources import translations

POWERS = {"k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "B": 9, "billion": 9, "T": 12}
POWERS |= {"trillion": 12, "万亿": 12, "千万": 7, "百万": 6, "千": 3, "万": 4, "亿": 8}
NUMBER = r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"
UNIT = r"[kKMBT](?![A-Za-z])|[ -](?:thousand|million|billion|trillion)| ?(?:万亿|[千百]万|[千万亿])"
# What a translation must have in common with its English.
KEPT = {
    "code": r"``.+?``|`[^`\n]+`",
    "link": r"\]\(([^)\s]+)\)",
    "placeholder": r"\{\w+\}",
    "number": rf"{NUMBER}(?:{UNIT})?",
    "tag": r"</?(?:details|summary)>",
}


@cache
def english():
    """Each file's name, and the texts that belong in it, in order."""
    found = {translations.INTERFACE: interface(), "outputs/shared": phrases.shared()}
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = read(path)
        prose = map(prose_of, notebook.cells)
        found[path.stem] = [piece for text in prose for piece in translations.pieces(text)]
        if shown := phrases.of_lesson(notebook):
            found[f"outputs/{short_name(path.stem)}"] = shown
    for number, exercises in by_lesson().items():
        texts = ((each.task, each.hint, *each.mistakes) for each in exercises)
        found[f"exercises/{number}"] = [text for some in texts for text in some]
    for lesson in lessons_with_questions():
        asked = read_questions(lesson)
        texts = [text for q in asked for c in q.choices for text in (q.text, c.text, c.why)]
        found[f"questions/{lesson}"] = list(filter(translations.pieces, texts))
    return {name: list(dict.fromkeys(texts)) for name, texts in found.items()}


def interface():
    """Whatever the package and its templates hand to `say`, as a string or as a constant."""
    texts = []
    for path in sorted(ROOT.glob("tokenlab/**/*.py")):
        if "say(" not in (code := path.read_text(encoding="utf-8")):
            continue
        nodes = list(ast.walk(ast.parse(code)))
        constants = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
        for call in (n for n in nodes if isinstance(n, ast.Call)):
            if ast.unparse(call.func) == "say":
                given = constants.get(ast.unparse(call.args[0]), call.args[0])
                texts += [given.value] if isinstance(given, ast.Constant) else []
    for path in sorted(ROOT.glob("tokenlab/**/*.html")):
        texts += re.findall(r'say\("(.+?)"\)', path.read_text(encoding="utf-8"))
    for route in map(read_route, OURS):
        texts += [route.title, *(stop.show for stop in route.stops)]
    return texts


def catalog(language, name):
    file = translations.FOLDER / language / f"{name}.po"
    return polib.pofile(str(file), encoding="utf-8") if file.exists() else polib.POFile()


def chosen(files):
    found = english()
    for file in files:
        if not any(name.startswith(file) for name in found):
            raise SystemExit(f"No file's name starts with {file}. Try 03 or exercises/03.")
    return {name: found[name] for name in found if name.startswith(tuple(files) or "")}


def untranslated(language, files=()):
    for name, texts in chosen(files).items():
        done = {entry.msgid for entry in catalog(language, name).translated_entries()}
        yield from ((name, text) for text in texts if text not in done)


def value(number):
    """The same for 12M, 12 million, 12,000,000 and 1200 万."""
    digits, unit = re.fullmatch(rf"({NUMBER})[ -]?(.*)", number).groups()
    return f"{Decimal(digits.replace(',', '')).scaleb(POWERS.get(unit, 0)).normalize():,f}"


def faults(original, translation):
    """How a translation differs in what it must keep, and where its Markdown is broken."""
    said, rest = [], [original, translation]
    for kind, pattern in KEPT.items():
        meaning = value if kind == "number" else str
        ours, theirs = ({*map(meaning, re.findall(pattern, text))} for text in rest)
        said += [f"it lacks the {kind} {each}" for each in sorted(ours - theirs)]
        said += [f"it adds the {kind} {each}" for each in sorted(theirs - ours)]
        rest = [re.sub(pattern, " ", text) for text in rest]
    starts = (re.match(r"#+ |\| |- |\*\*\d+\. |", text)[0] for text in (original, translation))
    bars = (text.startswith("|") and text.count("|") for text in (original, translation))
    is_line = original[0] in "#|" and "\n" not in original
    if len({*starts}) > 1 or len({*bars}) > 1 or (is_line and "\n" in translation):
        said.append("it is not the same kind of heading, row or list")
    shown = (MarkdownIt().renderInline(text) for text in (original, translation))
    ours, theirs = (re.sub(r"<code>.*?</code>", "", text).count("*") for text in shown)
    if theirs > ours:
        said.append("a * would show: beside punctuation, ** needs a space on its outer side")
    return said


def update(language, files=()):
    for name, texts in chosen(files).items():
        old = catalog(language, name)
        known = {entry.msgid: entry for entry in old if entry.msgstr}
        spare = [text for text in known if text not in texts]
        new = polib.POFile()
        new.metadata = {"Language": language} | old.metadata
        new.metadata["Content-Type"] = "text/plain; charset=UTF-8"
        for text in texts:
            new.append(entry := known.get(text) or polib.POEntry(msgid=text))
            for before in difflib.get_close_matches(text, spare * (text not in known), n=1):
                entry.msgstr, entry.previous_msgid = known[before].msgstr, before
                entry.flags = ["fuzzy"]
        save(new, language, name)


def save(entries, language, name):
    entries.wrapwidth = 0  # one line for each text, so that a change shows as one line in git
    write_whole(translations.FOLDER / language / f"{name}.po", str(entries).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("language", help="such as zh")
    parser.add_argument("files", nargs="*", help="such as 03 or exercises/03; by default, all")
    parser.add_argument("--update", action="store_true", help="write or update the .po files")
    options = parser.parse_intermixed_args()
    files = [file.removesuffix(".po") for file in options.files]
    if options.update:
        update(options.language, files)
    for name, text in (missing := list(untranslated(options.language, files))):
        print(f"{name}.po: {text[:100]!r}")
    for name in chosen(files):
        for entry in catalog(options.language, name).translated_entries():
            for fault in faults(entry.msgid, entry.msgstr):
                print(f"{name}.po: {entry.msgid[:60]!r}: {fault}")
    print(f"Texts that need translating: {len(missing)}")
