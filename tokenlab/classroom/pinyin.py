"""The glossary's index for Chinese readers, in the order of pinyin."""

import re
from bisect import bisect
from itertools import groupby

from tokenlab.sources.translations import sayings

# The encoding GB 2312 lists the common characters by pinyin. These are the first of each letter.
FIRSTS, LETTERS = "啊芭擦搭蛾发噶哈击喀垃妈拿哦啪期然撒塌挖昔压匝", "ABCDEFGHJKLMNOPQRSTWXYZ"
SOUNDS_LIKE = str.maketrans("熵重", "商虫")  # a rare character, and one with two readings
_ROW = re.compile(r"(?m)^\| \*\*.*?\| ([^|]*) \|.*\]\((\S+)\)[^|]*\|$")


def with_index(glossary: str) -> str:
    """The glossary's Markdown, with the index folded above its table."""
    say = sayings("zh")
    title = say("The Chinese terms, in the order of pinyin")
    folded = f"<details><summary>{title}</summary>\n\n{_index(glossary)}\n\n</details>"
    return glossary.replace("\n|", f"\n{folded}\n\n|", 1)


def _index(glossary: str) -> str:
    """A line of Markdown for each letter. A name links to the section that explains it."""
    rows = _ROW.findall(glossary)
    links = {name: link for names, link in rows for name in names.split("、")}
    names = sorted((name for name in links if not name[0].isascii()), key=_sound)
    lines = []
    for letter, group in groupby(names, key=_letter):
        lines.append(f"- **{letter}** " + " · ".join(f"[{name}]({links[name]})" for name in group))
    return "\n".join(lines)


def _sound(name: str) -> bytes:
    return name.translate(SOUNDS_LIKE).encode("gb18030")


def _letter(name: str) -> str:
    return LETTERS[bisect(FIRSTS, _sound(name), key=_sound) - 1]
