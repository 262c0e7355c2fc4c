"""The lessons' questions as a quiz: on paper, for Moodle, or for Canvas."""

import html
import random
import re
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase

from tokenlab.errors import TokenlabError, at_least
from tokenlab.exercises.multiple_choice import Question, asked, read_questions
from tokenlab.sources import translations
from tokenlab.views.kit import Html, page, tag, with_code

_PAPER = """body {font:12pt/1.45 sans-serif;max-width:44em;margin:2em auto;padding:0 1em}
section {break-inside:avoid;margin:0 0 1.3em} ol {margin:.3em 0} li {margin:.15em 0}
code {white-space:pre-wrap;background:#eee} pre {border-left:3px solid #999;padding-left:.7em}"""


def draw(lessons: Sequence[str], count: int | None, seed: int, language: str) -> list[Question]:
    """`count` of these lessons' questions, or all. The seed picks them, and orders the choices."""
    names = dict.fromkeys(lesson.zfill(2) for lesson in lessons)
    pool = [question for name in names for question in read_questions(name, language)]
    count = len(pool) if count is None else at_least(1, count, "--count")
    if count > len(pool):
        raise TokenlabError(
            f"These lessons have {len(pool)} questions, and --count is {count}.",
            "Ask for fewer, or name more lessons.",
        )
    rng = random.Random(seed)
    picked = rng.sample(pool, count)
    return [one._replace(choices=rng.sample(one.choices, len(one.choices))) for one in picked]


def quiz_files(questions: Sequence[Question], out: Path, language: str) -> dict[Path, bytes]:
    """What to write. The ending of `out` chooses the format."""
    say = translations.sayings(language)
    title = say("A quiz on tokenization")
    match out.suffix.lower():
        case ".html":
            name = tag("p", say("Name:"), " ", "_" * 30)
            sheet = page(title, [name, *_on_paper(questions)], _PAPER, language)
            key = page(f"{title}: {say('the key')}", _key(questions), _PAPER, language)
            return {out: sheet, out.with_stem(f"{out.stem}-key"): key}
        case ".gift":
            return {out: _gift(questions).encode()}
        case ".zip":
            return {out: _qti(questions, title)}
    raise TokenlabError(
        f"{out.name} has no ending that names a format.",
        "Use .html to print, .gift for Moodle, or .zip for Canvas.",
    )


def _on_paper(questions: Sequence[Question]) -> list[Html]:
    sections = []
    for number, question in enumerate(questions, start=1):
        choices = [tag("li", with_code(choice.text)) for choice in question.choices]
        sections.append(tag("section", *asked(number, question), tag("ol", *choices, type="A")))
    return sections


def _key(questions: Sequence[Question]) -> list[Html]:
    sections = []
    for number, question in enumerate(questions, start=1):
        lettered = list(zip(ascii_uppercase, question.choices))
        right = next(letter for letter, choice in lettered if choice.is_right)
        reasons = [tag("li", "✓ " if c.is_right else "✗ ", with_code(c.why)) for _, c in lettered]
        heading = tag("b", f"{number}. {right}")
        sections.append(tag("section", heading, tag("ol", *reasons, type="A")))
    return sections


def _gift(questions: Sequence[Question]) -> str:
    def escaped(markup: str) -> str:
        return re.sub(r"[\\:#={}~]", r"\\\g<0>", markup)

    blocks = []
    for number, question in enumerate(questions, start=1):
        lines = [f"::Tokenization {number}::[html]{escaped(_stem(question))}{{"]
        for choice in question.choices:
            text, why = escaped(_inline(choice.text)), escaped(_inline(choice.why))
            lines.append(f"{'=' if choice.is_right else '~'}{text}#{why}")
        blocks.append("\n".join([*lines, "}\n"]))
    return "\n".join(blocks)


def _qti(questions: Sequence[Question], title: str) -> bytes:
    from text2qti.config import Config
    from text2qti.qti import QTI
    from text2qti.quiz import Quiz

    lines = [f"Quiz title: {title}"]
    for number, question in enumerate(questions, start=1):
        lines += ["", f"{number}. {_stem(question)}"]
        for letter, choice in zip("abcdefgh", question.choices):
            star = "*" if choice.is_right else ""
            lines += [f"{star}{letter}) {_inline(choice.text)}", f"... {_inline(choice.why)}"]
    return bytes(QTI(Quiz("\n".join(lines) + "\n", config=Config())).zip_bytes())


def _stem(question: Question) -> str:
    code = f"<pre>{_literal(question.code)}</pre>" if question.code else ""
    return f"<div><p>{_inline(question.text)}</p>{code}</div>"


def _inline(text: str) -> str:
    parts = [_literal(part) for part in text.split("`")]
    parts[1::2] = [f'<code style="white-space:pre-wrap">{code}</code>' for code in parts[1::2]]
    return f"<span>{''.join(parts)}</span>"


def _literal(text: str) -> str:
    """HTML on one line, with no sign that Markdown, LaTeX or smart quotes could change."""
    signs = re.compile(r"""[\\`*_\[\]$'"!.\-{}|^~\n]""")
    return signs.sub(lambda sign: f"&#{ord(sign[0])};", html.escape(text, quote=False))
