"""The way from text to ids. `encode`, `tokenize`, `sample` and chat all take this one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any
from weakref import WeakValueDictionary

import regex

from tokenlab.pipeline.added import AddedToken, any_of
from tokenlab.pipeline.steps import Splitting, Step
from tokenlab.pipeline.tokens import Traced
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.fast.bpe_encoder import FastBPE
from tokenlab.schemes.fast.unigram_float32 import Float32Unigram, Plans
from tokenlab.schemes.fast.unigram_lattice import FastUnigram
from tokenlab.schemes.scheme import Scheme
from tokenlab.schemes.unigram import Unigram

MOST_CACHED = 1_000_000  # characters, of all the words that are kept from one text to the next
BATCH = 50_000  # distinct words worked out at once, which bounds the arrays
_WORD_CHARACTER = regex.compile(r"\w")
_SPACES_AFTER = regex.compile(r"\s*")
_SPACES_BEFORE = regex.compile(r"(?r)\s*")  # matches backwards, from the end

# Whether a token stays ordinary text, given the token and the text that spells it.
Guard = Callable[[AddedToken, str], bool]


class Encoder:
    """The stages of a tokenizer, for one choice of which added tokens may match."""

    def __init__(
        self,
        added: Sequence[AddedToken],
        normalizers: Sequence[Step],
        pre_tokenizers: Sequence[Step],
        scheme: Scheme,
    ) -> None:
        self.normalizers, self.pre_tokenizers, self.scheme = normalizers, pre_tokenizers, scheme
        self.raw = AddedTokenFinder({t.content: t for t in added if not t.normalized})
        self.normal = AddedTokenFinder(
            {self.normalize(t.content): t for t in added if t.normalized}
        )
        # Tokenizers that have the same scheme share its cache, for as long as one of them lives.
        self.words = _CACHES.get(scheme) or _CACHES.setdefault(scheme, WordCache(scheme))

    def encode(self, text: str) -> list[int]:
        ids = []
        for chunks, token in self.chunks(text):
            ids += [token.id] if token else self.words.encode(chunks)
        return ids

    def chunks(
        self, text: str, stays_text: Guard | None = None
    ) -> Iterator[tuple[list[str], AddedToken | None]]:
        """Each added token by itself, and the chunks of the text between them."""
        first = True  # some pre-tokenizers put a space before the first word only
        for segment, token in self.raw.split(text, stays_text):
            if token:
                yield [segment], token
            else:
                for part, token in self.normal.split(self.normalize(segment), stays_text):
                    if token:
                        yield [part], token
                    else:
                        yield run_steps(self.pre_tokenizers, part, first), None
                    first = False
            first = False

    def normalize(self, text: str) -> str:
        return next(iter(run_steps(self.normalizers, text)), "")


class AddedTokenFinder:
    def __init__(self, by_spelling: Mapping[str, AddedToken]) -> None:
        self._by_spelling = by_spelling
        self._pattern = re.compile(any_of(by_spelling)) if any(by_spelling) else None

    def split(
        self, text: str, stays_text: Guard | None = None
    ) -> Iterator[tuple[str, AddedToken | None]]:
        """The text in parts: each added token with its entry, and what lies between with None."""
        done = place = 0
        while self._pattern and (match := self._pattern.search(text, place)):
            token, (start, end) = self._by_spelling[match[0]], match.span()
            if stays_text and stays_text(token, text[start:end]):
                place = start + 1
                continue
            place = end
            neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
            if token.single_word and _WORD_CHARACTER.search(neighbours):
                continue
            if token.lstrip and done < start and (run := _SPACES_BEFORE.match(text, done, start)):
                start = run.start()
            if token.rstrip and (run := _SPACES_AFTER.match(text, end)):
                end = run.end()
            if done < start:
                yield text[done:start], None
            yield text[start:end], token
            done = end
        if done < len(text):
            yield text[done:], None


def run_steps(steps: Sequence[Step], text: str, first: bool = True) -> list[str]:
    """The chunks that the steps make of a text. `first` says that nothing stands before it."""
    chunks = [text] if text else []
    for step in steps:
        run = partial(_run_step, step)
        if step.first_only:
            if first and chunks:
                chunks[:1] = run(chunks[0])
        elif len(chunks) == 1:
            chunks = run(chunks[0])
        elif isinstance(text, Traced):
            chunks = list(chain.from_iterable(map(run, chunks)))
        else:  # words repeat, so the step sees each distinct chunk once
            parts = {chunk: run(chunk) for chunk in set(chunks)}
            chunks = list(chain.from_iterable(map(parts.__getitem__, chunks)))
    return chunks


def _run_step(step: Step, chunk: str) -> list[str]:
    if isinstance(chunk, Traced):  # `tokenize` wants to know where each character came from
        return step.trace(chunk)
    result = step.apply(chunk)
    if isinstance(step, Splitting):
        return result
    return [result] if result else []


class WordCache:
    """Gives the ids of `scheme.encode`. Words repeat, so each distinct word is worked out once."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self._known: dict[str, Any] = {}
        self._size = 0

    @cached_property
    def twin(self) -> FastBPE | FastUnigram | None:
        """The scheme's faster twin, if it has one."""
        match self.scheme:
            case BPE():
                return FastBPE(self.scheme)
            case Float32Unigram():
                return Plans(self.scheme)
            case Unigram():
                return FastUnigram(self.scheme)
        return None

    def encode(self, chunks: Sequence[str]) -> list[int]:
        """The ids of all the chunks, in a row."""
        if self.twin and self.twin.cuts:
            return list(chain.from_iterable(self.encode_each(chunks)))
        return self._joined(chunks, self._look_up(chunks))

    def encode_each(self, chunks: Sequence[str]) -> list[list[int]]:
        """The ids of each chunk. A twin's `cuts` makes words of a long chunk, and changes no id."""
        cuts = self.twin.cuts if self.twin else None
        words = [cuts(chunk) if cuts else [chunk] for chunk in chunks]
        known = self._look_up(chain.from_iterable(words))
        return [self._joined(each, known) for each in words]

    def _look_up(self, words: Iterable[str]) -> Mapping[str, Any]:
        known = self._known
        new = list(set(words).difference(known))
        self._size += sum(map(len, new))
        if self._size > MOST_CACHED:
            self._known, self._size = {}, 0  # cheaper than tracking what was used last
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            results = self.twin.work_out(batch) if self.twin else map(self.scheme.encode, batch)
            known.update(zip(batch, results))
        return known

    def _joined(self, words: Sequence[str], known: Mapping[str, Any]) -> list[int]:
        if isinstance(self.twin, Plans):
            return self.twin.joined(words, known)
        return list(chain.from_iterable(map(known.__getitem__, words)))


_CACHES: WeakValueDictionary[Scheme, WordCache] = WeakValueDictionary()
