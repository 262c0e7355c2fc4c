"""Translate patterns between Python's `regex` and Oniguruma, the engine inside `tokenizers`.

Most syntax means the same to both. What differs is rewritten, and whatever is not known to be
safe raises `Untranslatable`.
"""

import re
from typing import NamedTuple

import regex

_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_ATOM = re.compile(rf"{_ESCAPE}|\(\?(?:i:|<?[=!]|.)|\[\^?|.", re.DOTALL)
_IN_CLASS = re.compile(rf"{_ESCAPE}|\[[:^]?|&&|.", re.DOTALL)
_REPEAT = re.compile(r"([?*+]|\{(?:\d+,?\d*|,\d+)\})([?+]?)")
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
# The engines fold i, and pairs that one character can spell (ß, ﬁ, ﬆ), differently.
_SAFE_WITHOUT_CASE = re.compile(r"(?:(?!s[st]|f[fl])[a-hj-z0-9'’|]|\[[a-hj-z]+\])*\)", re.I | re.A)


class Untranslatable(ValueError):
    """Holds the part of a pattern that the two engines may read differently."""


class Translation(NamedTuple):
    pattern: str
    may_be_empty: bool  # after an empty match, the engines go on from different places


def from_oniguruma(pattern: str) -> Translation:
    return _Translator(pattern, to_python=True).whole()


def to_oniguruma(pattern: str) -> Translation:
    return _Translator(pattern, to_python=False).whole()


def _word_escapes(extra: str) -> dict[str, str]:
    word = f"[{_WORD}{extra}]"
    return {
        r"\w": word,
        r"\W": f"[^{_WORD}{extra}]",
        r"\b": f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))",
        r"\B": f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}))",
    }


# Oniguruma's ^ and $ hold at every line, and outside a class its \w takes in ² and ½.
_TO_PYTHON = {"^": r"(?:\A|(?<=\n)(?!\Z))", "$": r"(?=\n|\Z)", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)"}
_TO_PYTHON |= {r"\A": r"\A", r"\h": "[0-9a-fA-F]", r"\H": "[^0-9a-fA-F]"} | _word_escapes("²³¹¼½¾")
_TO_ONIGURUMA = {"^": r"\A", "$": r"(?=\n?\z)", r"\z": r"\z", r"\Z": r"\z", r"\A": r"\A"}
_TO_ONIGURUMA |= _word_escapes(r"\p{Join_Control}")


class _Translator:
    def __init__(self, pattern: str, to_python: bool) -> None:
        self.pattern, self.place, self.to_python = pattern, 0, to_python

    def whole(self) -> Translation:
        return self.alternatives(closing="")

    def take(self, kind: re.Pattern[str]) -> str:
        match = kind.match(self.pattern, self.place)
        self.place = match.end() if match else self.place
        return match[0] if match else ""

    def alternatives(self, closing: str) -> Translation:
        text, any_empty, this_empty = "", False, True
        while (start := self.take(_ATOM)) != closing:
            if start == "|":
                text = text + "|"
                any_empty = any_empty or this_empty
                this_empty = True
            else:
                part = self.repeated(self.atom(start))
                text = text + part.pattern
                this_empty = this_empty and part.may_be_empty
        return Translation(text, any_empty or this_empty)

    def atom(self, start: str) -> Translation:
        rewritten = _TO_PYTHON if self.to_python else _TO_ONIGURUMA
        if start in rewritten:
            return Translation(rewritten[start], start[-1] not in "wWhH")
        if start == "(?i:" and not _SAFE_WITHOUT_CASE.match(self.pattern, self.place):
            raise Untranslatable("(?i:...) round more than a few plain letters")
        if start in ("(", "(?:", "(?>", "(?i:", *_LOOKAROUNDS):
            inside, empty = self.alternatives(closing=")")
            return Translation(f"{start}{inside})", empty or start in _LOOKAROUNDS)
        if start in ("[", "[^"):
            return Translation(f"{start}{self.members()}]", False)
        if start in ("", ")", "?", "*", "+", "{") or start.startswith("(?"):
            raise Untranslatable(start or "an open bracket")
        return Translation(self.character(start), False)

    def repeated(self, atom: Translation) -> Translation:
        if not (repeat := _REPEAT.fullmatch(self.take(_REPEAT))):
            return atom
        count, mode = repeat.groups()
        text = atom.pattern + count
        empty = atom.may_be_empty or bool(re.match(r"[?*]|\{0*[,}]", count))
        if atom.may_be_empty and count != "?":
            raise Untranslatable(f"{count} after what may match nothing")
        if count[0] == "{" and mode == "+":  # possessive to Python, a second repeat to Oniguruma
            return Translation(f"(?:{text})+" if self.to_python else f"(?>{text})", empty)
        is_exact_count = count[0] == "{" and "," not in count
        if is_exact_count and mode == "?":  # idle to Python, optional to Oniguruma
            return Translation(f"(?:{text})?", True) if self.to_python else Translation(text, empty)
        return Translation(text + mode, empty)

    def members(self) -> str:
        """The inside of a character class, up to its closing bracket."""
        text = ""
        while (member := self.take(_IN_CLASS)) != "]" or not text:
            if member == "[" and self.to_python and not text.endswith("-"):
                inner = self.members()  # a class within a class adds its members, as in BLOOM
                if "-" in (inner[0], inner[-1], self.pattern[self.place : self.place + 1]):
                    raise Untranslatable("- beside a class within a class")
                text += inner.replace("^", r"\^") if not text and inner[0] == "^" else inner
            elif member == "[" and not self.to_python:
                text += r"\["
            elif member in ("", "[", "]", "[:", "[^", "&&"):
                raise Untranslatable(f"{member} in a character class" if member else "an open [")
            elif member == r"\w":
                text += _WORD if self.to_python else _WORD + r"\p{Join_Control}"
            else:
                text += self.character(member)
        return text

    def character(self, text: str) -> str:
        """One character, or an escape that stands for a set of them."""
        if len(text) == 1 and text != "\\" or re.fullmatch(r"\\[^0-9A-Za-z]|\\[sSdDtnrfva]", text):
            return text
        if re.fullmatch(r"\\u[0-9a-fA-F]{4}|\\x[0-7][0-9a-fA-F]", text):
            return text
        if self.to_python and re.fullmatch(r"\\x\{[0-9a-fA-F]{1,8}\}", text):
            return rf"\U{text[3:-1]:0>8}"
        if not self.to_python and re.fullmatch(r"\\[xU][0-9a-fA-F]+", text):
            return rf"\x{{{text[2:]}}}"
        if re.fullmatch(r"\\[pP]\{\w+\}", text) and _is_category_or_script(text[3:-1]):
            return text
        raise Untranslatable(text)


def _is_category_or_script(name: str) -> bool:
    try:
        regex.compile(rf"\p{{gc={name}}}" if len(name) <= 2 else rf"\p{{Script={name}}}")
    except regex.error:
        return name in ("Alphabetic", "Join_Control", "Letter", "Mark", "Number", "White_Space")
    return True
