"""The tokenizer that every lesson uses, whichever scheme is inside it."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

from tokenlab.errors import TokenlabError, checked_number, checked_real, checked_text, seeded
from tokenlab.lazy import Picklable
from tokenlab.pipeline.added import AddedToken, checked_new_tokens, renamed, renamed_templates
from tokenlab.pipeline.decoders import Decoder, StreamDecoder
from tokenlab.pipeline.encoder import Encoder, Guard
from tokenlab.pipeline.steps import Step
from tokenlab.pipeline.tokens import Token, Tokens, Traced, token_spans
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.byte import Bytes
from tokenlab.schemes.character import Characters
from tokenlab.schemes.fast.bpe_encoder import FastBPE
from tokenlab.schemes.scheme import Scheme
from tokenlab.schemes.unigram import Unigram

MOST_ENTRIES = 50_000  # tokens kept ready, so that a walk through a vocabulary does not copy it


class Stages(NamedTuple):
    """One text after each stage of the pipeline."""

    segments: list[str]  # cut at the added tokens
    normalized: list[str]
    chunks: list[str]  # pre-tokenized
    pieces: list[str]
    ids: list[int]


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer(Picklable):
    """Text to ids and back. It never changes: the `with_` methods return a new one."""

    scheme: Scheme
    name: str
    added: Sequence[AddedToken] = ()
    normalizers: Sequence[Step] = ()
    pre_tokenizers: Sequence[Step] = ()
    decoder: Decoder = Decoder()
    config: dict[str, Any] = field(default_factory=dict)  # as in tokenizer_config.json
    stand_in: bool = False  # trained here in place of a real model's, and labelled so
    post_processor: dict[str, Any] | None = None  # a file's way to add BOS or EOS; only saved

    def __post_init__(self) -> None:
        for name in ("config", "post_processor"):  # no two tokenizers share these
            object.__setattr__(self, name, copy.deepcopy(getattr(self, name)))

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.scheme.name}, {self.vocab_size:,} tokens>"

    def encode(self, text: str, allow_special: bool = False) -> list[int]:
        """The text's ids. Unless allowed, text that spells a special token stays text."""
        return self._encoder(allow_special).encode(checked_text(text))

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        """The ids' text. Bytes that make no whole character come out as U+FFFD."""
        if isinstance(ids, str) or not isinstance(ids, Iterable):
            raise TokenlabError(f"decode takes a list of ids, not {type(ids).__name__}.")
        stream = self.stream(skip_special)
        return "".join(map(stream.push, ids)) + stream.finish()

    def stream(self, skip_special: bool = False) -> StreamDecoder:
        """A decoder that takes one id at a time."""

        def bytes_of(token_id: int, first: bool) -> bytes | None:
            token = self.token(token_id)
            if skip_special and token.special:
                return None
            return self.decoder.joined(token.bytes, token.piece, first, token.id in self._added)

        return StreamDecoder(bytes_of)

    def tokenize(self, text: str, allow_special: bool = False) -> Tokens:
        """The text's tokens, each with its id, bytes and span."""
        return self._tokens(self._encoder(allow_special), text)

    def sample(self, text: str, seed: int = 0, dropout: float = 0.1, alpha: float = 0.3) -> Tokens:
        """A random split: BPE skips merges at rate `dropout`; Unigram draws by p ** `alpha`."""
        encoder, rng = self._encoder(False), seeded(seed)
        scheme, twin = encoder.scheme, encoder.words.twin
        if not isinstance(scheme, BPE | Unigram):
            raise TokenlabError(f"Only BPE and Unigram can sample, and this is {scheme.name}.")
        dropout, alpha = checked_real(dropout, "dropout"), checked_real(alpha, "alpha")
        if not (0 <= dropout <= 1 and 0 <= alpha < float("inf")):
            raise TokenlabError("dropout must be from 0 to 1, and alpha must be 0 or more.")
        if isinstance(twin, FastBPE):
            return self._tokens(encoder, text, lambda chunk: twin.sample(chunk, dropout, rng))
        return self._tokens(encoder, text, lambda chunk: scheme.sample(chunk, alpha, rng))

    def stages(self, text: str, allow_special: bool = False) -> Stages:
        """What each stage of the pipeline makes of the text."""
        encoder = self._encoder(allow_special)
        tokens = self._tokens(encoder, text)
        segments = list(encoder.raw.split(text))
        return Stages(
            segments=[part for part, _ in segments],
            normalized=[part if added else encoder.normalize(part) for part, added in segments],
            chunks=[chunk for chunks, _ in encoder.chunks(text) for chunk in chunks],
            pieces=[token.piece for token in tokens],
            ids=[token.id for token in tokens],
        )

    def token(self, token_id: int) -> Token:
        """One entry of the vocabulary. It stands in no text, so its span is empty."""
        token_id = checked_number(token_id, "An id")
        if token_id not in self._entries:
            if len(self._entries) >= MOST_ENTRIES:
                self._entries.clear()
            self._entries[token_id] = self._look_up(token_id)
        return self._entries[token_id]

    def token_id(self, piece: str) -> int:
        """The id of an added token, or of a piece as the vocabulary file spells it."""
        for token in self.added:
            if token.content == piece:
                return token.id
        if (token_id := self._piece_id(checked_text(piece, "A piece"))) is None:
            raise TokenlabError(
                f"{piece!r} is not one token of {self.name}. Try encode({piece!r})."
            )
        return token_id

    @cached_property
    def vocab_size(self) -> int:
        """The number of entries. Where ids have gaps, the highest id is larger than this."""
        return len(self.scheme.tokens) + sum(i not in self.scheme.tokens for i in self._added)

    @property
    def ids(self) -> list[int]:
        """Every id in the vocabulary, in order."""
        return sorted({*self.scheme.tokens, *self._added})

    @property
    def merges(self) -> list[tuple[bytes, bytes]]:
        """BPE's merges, in the order learned."""
        if not isinstance(self.scheme, BPE):
            raise TokenlabError(f"Only BPE has merges, and {self.name} is {self.scheme.name}.")
        return list(self.scheme.merges)

    @property
    def chat_template(self) -> str | None:
        return self.config.get("chat_template")

    def with_tokens(self, tokens: Iterable[str], special: bool = False) -> "Tokenizer":
        """A tokenizer with these added tokens too. Every existing id stays as it is.

        An ordinary token is looked for after the normalizer, and a special one before it.
        """
        added = {token.content: token for token in self.added}
        next_id = max(max(self.scheme.tokens, default=-1), max(self._added, default=-1)) + 1
        normalize = Encoder((), self.normalizers, (), self.scheme).normalize
        taken = {"", *(normalize(token.content) for token in self.added if token.normalized)}
        for content in checked_new_tokens(tokens):
            if content in added:
                if special and not added[content].special:
                    added[content] = replace(added[content], special=True, normalized=False)
                continue
            token_id = self._piece_id(content)  # an entry that spells the same text keeps its id
            if token_id is None or self.scheme.tokens[token_id] != content.encode():
                token_id, next_id = next_id, next_id + 1
            elif special and len(content) == 1:
                raise TokenlabError(
                    f"{content!r} cannot be special: ordinary text needs that character. "
                    f"Use a longer marker, such as '<{content}>'."
                )
            # What normalizes to nothing, or like an earlier token, can only be found as written.
            normalized = not special and normalize(content) not in taken
            taken.add(normalize(content) if normalized else "")
            added[content] = AddedToken(token_id, content, special, normalized)
        return self._with(added=tuple(added.values()))

    def with_renamed_token(self, old: str, new: str) -> "Tokenizer":
        """A tokenizer in which the added token `old` is spelled `new`, to claim a reserved id."""
        contents = [token.content for token in self.added]
        if old not in contents:
            raise TokenlabError(f"{old!r} is not an added token of {self.name}. See its .added.")
        if checked_new_tokens([new])[0] in contents or self._piece_id(new) is not None:
            raise TokenlabError(f"{new!r} is a token of {self.name} already. Choose another name.")
        token_id = self.token_id(old)
        entry = self.scheme.tokens.get(token_id)
        merged = map(b"".join, self.scheme.ranks) if isinstance(self.scheme, BPE) else ()
        if entry is not None and (len(old) == 1 or entry in merged):
            raise TokenlabError(f"Ordinary text needs {old!r}. Rename a reserved token.")
        templates = renamed_templates(self.config, contents, old, new)
        return self._with(
            scheme=self.scheme.without({token_id}),
            added=tuple(replace(t, content=renamed(t.content, old, new)) for t in self.added),
            config=renamed(self.config, old, new) | templates,
            post_processor=renamed(self.post_processor, old, new),
        )

    def with_config(self, **settings: Any) -> "Tokenizer":
        """A tokenizer with these settings, such as `chat_template`, `eos_token` or `pad_token`."""
        return self._with(config=self.config | settings)

    def with_name(self, name: str) -> "Tokenizer":
        """The same tokenizer under another name, for tables and plots."""
        return self._with(name=name)

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the files that `tl.load`, `tokenizers` and `AutoTokenizer` open."""
        from tokenlab.formats.saving import save

        save(self, folder, overwrite)

    def _with(self, **changes: Any) -> "Tokenizer":
        other = Tokenizer(**{f.name: getattr(self, f.name) for f in fields(self)} | changes)
        if changes.keys() <= {"name", "config"}:  # it encodes alike, so it need not build these
            vars(other)["_encoders"] = self._encoders
        return other

    def _look_up(self, token_id: int) -> Token:
        if added := self._added.get(token_id):
            data = added.content.encode()
            # An entry such as ▁▁ can be an added token too. Ordinary text leads to it as well.
            is_entry = token_id in self.scheme.tokens and not added.special
            if is_entry and self.scheme.piece(token_id) == added.content:
                data = self.decoder.shown(self.scheme.tokens[token_id])
            return Token(token_id, data, (0, 0), added.content, added.special)
        if token_id not in self.scheme.tokens:
            raise TokenlabError(
                f"{self.name} has no token with id {token_id} among its {self.vocab_size:,}. "
                "Decode ids with the tokenizer that made them."
            )
        data = self.decoder.shown(self.scheme.tokens[token_id])
        return Token(token_id, data, (0, 0), self.scheme.piece(token_id))

    def _piece_id(self, piece: str) -> int | None:
        token_id = self.scheme.id_of(piece)
        renamed = token_id in self._added and self._added[token_id].content != piece
        return None if renamed else token_id  # a renamed token's entry has lost its old name

    def _tokens(
        self,
        encoder: Encoder,
        text: str,
        draw: Callable[[str], list[int]] | None = None,
        stays_text: Guard | None = None,
    ) -> Tokens:
        parts = encoder.chunks(Traced(checked_text(text)), stays_text)
        chunks = [(cast(Traced, chunk), added) for some, added in parts for chunk in some]
        ordinary = [str(chunk) for chunk, added in chunks if not added]
        encoded = map(draw, ordinary) if draw else iter(encoder.words.encode_each(ordinary))
        tokens = Tokens()
        tokens.label = self.name if self.stand_in else ""
        for chunk, added in chunks:
            ids = [added.id] if added else next(encoded)
            for token_id, span in zip(ids, token_spans(chunk, ids, self.scheme)):
                _, data, _, piece, special = self.token(token_id)
                tokens.append(Token(token_id, data, span, piece, special))
        return tokens

    def _encoder(self, allow_special: bool, guarded: tuple[AddedToken, ...] = ()) -> Encoder:
        """The scheme cannot spell a guarded token, nor a special one that is not allowed."""
        if (key := (bool(allow_special), guarded)) not in self._encoders:
            matching = [token for token in self.added if allow_special or not token.special]
            banned = guarded if allow_special else [t for t in self.added if t.special]
            scheme = self.scheme.without({token.id for token in banned if len(token.content) > 1})
            self._encoders[key] = Encoder(matching, self.normalizers, self.pre_tokenizers, scheme)
        return self._encoders[key]

    @cached_property
    def _encoders(self) -> dict[object, Encoder]:
        return {}

    @cached_property
    def _added(self) -> dict[int, AddedToken]:
        return {token.id: token for token in self.added}

    @cached_property
    def _entries(self) -> dict[int, Token]:
        return {}


def check_tokenizer(tok: Any) -> None:
    if not isinstance(tok, Tokenizer):
        raise TokenlabError(f"Give a tokenizer, such as tl.load('gpt2'), not {tok!r:.80}.")


def build_tables(tok: Tokenizer) -> None:
    """Do now what the first long text would have to wait for."""
    if twin := tok._encoder(False).words.twin:
        _ = twin.tables


def tokenize_guarded(
    tok: Tokenizer, text: str, guarded: Iterable[AddedToken], stays_text: Guard
) -> Tokens:
    """For chat: added tokens match unless `stays_text` objects. Nothing else spells `guarded`."""
    return tok._tokens(tok._encoder(True, tuple(guarded)), text, stays_text=stays_text)


class CharTokenizer(Tokenizer):
    """One token per character. The ids are code points."""

    def __init__(self) -> None:
        super().__init__(Characters(), "characters")


class ByteTokenizer(Tokenizer):
    """One token per UTF-8 byte. The ids are the bytes."""

    def __init__(self) -> None:
        super().__init__(Bytes(), "bytes")
