"""The English phrases that outputs can show: from the package's code, and from each lesson."""

import ast
import itertools
import json
import re
from functools import cache

from tests.support import ROOT
from tokenlab.chat.gemma import RECORDED
from tokenlab.classroom.editions import translate_outputs
from tokenlab.exercises.result import FAILED, NOT_ATTEMPTED
from tokenlab.sources.site_copies import NotOffered
from tokenlab.sources.translations import BETWEEN_PHRASES, BLANK, NUMBER, Phrases
from tokenlab.views.kit.wording import FEW_WORDS, Wording

# Where the words of views, and the errors that widgets show, are written.
SOURCES = [
    "views/*.py",
    *(f"views/kit/{name}.py" for name in ("chips", "panels", "saving", "tables")),
    *("course.py", "errors.py"),
    "chat/dissection/*.py",
    "chat/ollama*.py",
    *(f"chat/{name}.py" for name in ("arguments", "gemma", "media", "replies")),
    *(f"chat/prompts/{name}.py" for name in ("inputs", "omissions", "rendering")),
    *(f"lm/{name}.py" for name in ("auditing", "batching", "checks", "packing", "rules", "toy")),
    *(f"measure/{name}.py" for name in ("comparison", "embeddings", "explaining", "sizes")),
    *(f"pipeline/{name}.py" for name in ("added", "patterns", "tokenizer", "training")),
    *(f"sources/{name}.py" for name in ("corpus", "corpus_files", "messages", "records", "rows")),
]
# Labels that look like names in code, or that are made from such names.
PARTS = ["structure", "text", "thought", "declaration", "call", "result", "media"]
NOT_PASSED = [NOT_ATTEMPTED, FAILED, "its cell has not been run"]
# Why a browser cannot get a download. A notice quotes these from an error.
CAUSES = [
    NotOffered().cause,
    "Cannot get {x1}: {x2}",
    "the site's list of files",
    "The cause: {x1} did not arrive.",
    "The cause: {x1} arrived damaged.",
    "The cause: asking for {x1} gave HTTP status {n2}.",
    *("Check the connection.", "Wait a while.", "Then try again."),
    "Drag its tokenizer.json into the file list, and load that.",
]
# Why the library `regex` refuses a pattern.
BAD_PATTERNS = [
    *("missing )", "unbalanced parenthesis", "unterminated character set", "nothing to repeat"),
    *("multiple repeat", "bad character range", "bad escape {x2}", "unknown property"),
    *("unknown extension", "min repeat greater than max repeat"),
]
ALSO = [
    *(f"{fault} at position {{n1}}" for fault in BAD_PATTERNS),
    *("The ids", "{x1} No entry fits {x2}."),  # as lessons 16 and 01 show them
    *("{x1} turn: {x2}", "turn", "Best path: {x1}", "Best path to place {n1}: {x2}"),
    *("Across", "Up", "Merges", "Tokenizer", "Thinking", "Conversation", "Pasted", "Next message"),
    *("new", "Pre-tokenizer", "Chinese", "Press Train to use them.", "{n1} others"),
    *("read {n1} tokens in {n2} s", "wrote {n1} tokens in {n2} s"),
    *("channel", "draft", "string", "done", "error"),  # the parser's other states
    *("{n1} of {n2}", "✓ {n1} of {n2}", "✗ {n1} of {n2}", "lost"),
    *(f"{{x1}} ({status}){more}" for status in NOT_PASSED for more in ("", ", {x2}")),
    *("{x1}: cut off before its closing token", "{x1}: never closed, because {x2} comes first"),
    "{x1} closes nothing: no turn is open",  # a reader who types <turn|> has typed "turn" too
    "This JSON cannot be read at line {n1}, character {n2}.",
    *PARTS,
    *(f"{part} {{n1}}" for part in PARTS),
    *CAUSES,
]
# Parts of errors that would fit a lesson's own labels and example texts too.
TOO_GENERAL = {"{x1} is {x2}", "{x1} is a {x2}", "is {x1}", "True", "False", "None"}
NOT_SHOWN = {"style", "layout", "textcoords", "xycoords", "loc", "color", "transform", "d", "ha"}
# A model's name, a colour, or one of matplotlib's settings.
SETTING = re.compile(r"[\w.#-]*[\d#][\w.-]*|[a-z]{2}|auto|bold|center|color|equal|normal|white")
CODE = re.compile(
    r"[a-z]:[^ /]|\dpx|\(\?|\\[a-zA-Z]|[<>]\S|^\W*\w+[_.(]\S+$|^[A-Z_\d]+$|^[%^]|^M\{|^translate\("
)
PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]+(?=[ .,]|$)")


def spellings(node):
    """The texts that an expression can give, with blanks for what only a run can tell."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.IfExp():
            return spellings(node.body) + spellings(node.orelse)
        case ast.FormattedValue(format_spec=None, conversion=-1, value=value):
            return spellings(value)
        case ast.FormattedValue(format_spec=ast.JoinedStr() as spec):
            return ["{n0}" if re.search("[,f%]'$", ast.unparse(spec)) else "{x0}"]
        case ast.JoinedStr(values=parts):
            return ["".join(each) for each in itertools.product(*map(spellings, parts))]
        case ast.Call(func=ast.Name(id="print"), args=parts):
            return [" ".join(each) for each in itertools.product(*map(spellings, parts))]
        case ast.Call(func=ast.Name(id="len")):
            return ["{n0}"]
    return ["{x0}"]


def written(node):
    """Every text in the code, but for docstrings, styles, and what is only looked up."""
    children = ast.iter_child_nodes(node)
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Compare() | ast.Assert():
            children = []
        case ast.keyword(arg=name) if name in NOT_SHOWN:
            children = []
        case ast.Subscript(value=value, ctx=ast.Load()):
            children = [value]
        case ast.Constant() | ast.JoinedStr() | ast.Call(func=ast.Name(id="print")):
            yield from spellings(node)
            children = []
        case ast.Call(func=ast.Name(id="live") | ast.Attribute(attr="live"), keywords=controls):
            yield from (each.arg.replace("_", " ").capitalize() for each in controls if each.arg)
            # A plain string here is the example in a text box.
            children = [*node.args, *(k for k in controls if not isinstance(k.value, ast.Constant))]
    for child in children:
        yield from written(child)


def keys(text):
    """A blank that follows a full stop at the very end is another sentence, or nothing."""
    for part in BETWEEN_PHRASES.split(re.sub(r"\.(\{x0\})+$", ".", text))[::2]:
        count = itertools.count(1)
        key = BLANK.sub(lambda blank, n=count: f"{blank[0][:2]}{next(n)}}}", " ".join(part.split()))
        if re.search("[A-Za-z]{2}", BLANK.sub("", key)):
            yield key


def keys_in(code):
    return [key for text in written(ast.parse(code)) for key in keys(text)]


def labels_in(code):
    """What `is_prose` would miss: a plot's label of several lines, as one, and single words in a
    legend, in a menu, or in place of a phrase.
    """
    has_menu, has_plot = "live(" in code, "plt." in code
    for node in ast.walk(ast.parse(code)):
        texts = []
        match node:
            case ast.keyword(arg="label", value=value):
                texts = spellings(value)
            case ast.List(elts=options) | ast.Dict(keys=options) if has_menu:
                texts = [text for option in options for text in spellings(option)]
            case ast.IfExp() if any(map(is_prose, spellings(node))):
                texts = spellings(node)
        yield from filter(str.isalpha, texts)
    for text in written(ast.parse(code)) if has_plot else ():
        if "\n" in text.strip():
            yield from filter(is_prose, keys(text.replace("\n", " ")))


def is_prose(key):
    if CODE.search(key):
        # A sentence may quote code. A Jinja template has plain words too.
        return len(PLAIN_WORD.findall(key)) >= 3 and "{%" not in key
    return bool(re.search(r"^[A-Z][a-z]+\W?$| ", key))


@cache
def shared():
    files = [file for pattern in SOURCES for file in sorted((ROOT / "tokenlab").glob(pattern))]
    found = (key for file in files for key in keys_in(file.read_text(encoding="utf-8")))
    languages = json.loads((ROOT / "data/parallel/languages.json").read_bytes()).values()
    from_data = [RECORDED.label, *(language["name"] for language in languages)]
    found = (key for key in found if is_prose(key) and key.rstrip(".") not in TOO_GENERAL)
    texts = [*ALSO, *found, *from_data]
    return list({key.rstrip("."): key for key in texts}.values())


class _Asked(Phrases):
    """Translates nothing, and notes which keys fit."""

    def __init__(self, candidates):
        super().__init__({key: key for key in candidates})
        self.used = []

    def find(self, english):
        key, values = super().find(english)
        self.used += [self.known[key]] if key else []
        return key, values


class _Reader(Wording):
    """Also notes, as a new key, each phrase of a view or a description that no key fits."""

    def text(self, text, parent):
        if parent.startswith(("<td", "<div")) and FEW_WORDS.fullmatch(text):
            self.phrases.used.append(f"| {text} |")
        else:
            self._note(text)
        return text

    def under_plot(self, description, labels=()):
        self._note(re.sub(r"^A plot|Across: |Up: ", "", description))
        return super().under_plot(description, labels)

    def _note(self, text):
        for part in BETWEEN_PHRASES.split(text)[::2]:
            english = " ".join(part.split())
            if self.phrases.find(english.rstrip("."))[0]:
                self.phrases.phrase(english)  # for what stands in its blanks
            elif re.search(r"(?<![\w␣▁Ġ<|-])[A-Za-z]{2,}(?![\w|>-])", english):
                self.phrases.used += keys(re.sub(rf"(?<![\w.+-]){NUMBER}(?!\w)", "{n0}", english))


def of_lesson(notebook):
    """What its saved outputs show, and what its widgets and plots may show, but for the shared."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells = [c for c in cells if not re.search(r"(?m)^(check\(|questions\(|[%!])", c.source)]
    in_code = [keys_in(cell.source) for cell in cells]
    asked = _Asked([*(key for own in in_code for key in own if not CODE.search(key)), *shared()])
    for cell, own in zip(cells, in_code):
        translate_outputs(cell, _Reader(asked))
        if re.search(r"(?m)^def |live\(|plt\.|otherwise=|note\(", cell.source):
            asked.used += filter(is_prose, own)
        asked.used += labels_in(cell.source)
    ours = {key.rstrip(".") for key in shared()}
    found = {key.rstrip("."): key for key in asked.used}
    return [key for bare, key in found.items() if bare not in ours and not SETTING.fullmatch(key)]
