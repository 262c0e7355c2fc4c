"""tokenizer.json and tokenizer_config.json, once parsed: to a tokenizer, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from tokenlab.errors import TokenlabError
from tokenlab.formats.tokenizer_json import models, post_processors, steps, versions
from tokenlab.formats.tokenizer_json.fields import Json, flattened, get, malformed, unsupported
from tokenlab.formats.tokenizer_json.settings import (
    CONFIG,
    ROLES,
    content_of,
    implied_settings,
    named_tokens,
    plain_config,
)
from tokenlab.pipeline.added import AddedToken
from tokenlab.pipeline.encoder import run_steps
from tokenlab.pipeline.steps import Step
from tokenlab.pipeline.tokenizer import Tokenizer
from tokenlab.schemes.character import Characters


def from_json(spec: Json, config: Json, name: str) -> Tokenizer:
    try:
        return _assembled(spec, config, name)
    except UnicodeEncodeError:
        raise malformed("it holds half a character, a lone surrogate") from None
    except RecursionError:
        raise malformed("its steps or patterns are nested too deeply") from None


def _assembled(spec: Json, config: Json, name: str) -> Tokenizer:
    given, spec = spec, versions.in_version_1(spec)
    model = spec["model"]
    normalizing = flattened(spec.get("normalizer"), "normalizers", "a normalizer")
    splitting = flattened(spec.get("pre_tokenizer"), "pretokenizers", "a pre-tokenizer")
    decoding = flattened(spec.get("decoder"), "decoders", "a decoder")
    normalizers = [step for part in normalizing for step in steps.normalizer(part)]
    pre_tokenizers = [step for part in splitting for step in steps.pre_tokenizer(part)]
    for part in normalizing + splitting:
        versions.check_step_keys(part)
    steps.check_order(normalizing, splitting)
    byte_level = any(step["type"] == "ByteLevel" for step in splitting)
    vocab = models.vocabulary(model)
    added = with_ids(listed_tokens(spec, config), vocab)
    _check_spellings(added, normalizers)
    contents = [token.content for token in added]
    scheme = models.scheme(model, vocab, byte_level, set(contents))
    decoder = steps.decoder(decoding if spec.get("decoder") else None, byte_level)
    config = implied_settings(given, config, added, byte_level) | plain_config(config)
    post_processor = spec.get("post_processor")
    config |= post_processors.true_flags(post_processor, config)
    stages = scheme, name, tuple(added), normalizers, pre_tokenizers, decoder
    return Tokenizer(*stages, config, post_processor=post_processor)


def _check_spellings(added: Sequence[AddedToken], normalizers: Sequence[Step]) -> None:
    seen: dict[str, str] = {}
    for content in (token.content for token in added if token.normalized):
        if (other := seen.setdefault("".join(run_steps(normalizers, content)), content)) != content:
            raise unsupported(
                f"having added tokens that normalize alike, {other!r} and {content!r},"
            )


def to_json(tok: Tokenizer) -> Json:
    if isinstance(tok.scheme, Characters):
        raise TokenlabError("it has no vocabulary to write. Make it again with tl.CharTokenizer().")
    added = [asdict(token) for token in sorted(tok.added, key=lambda token: token.id)]
    head = {"version": "1.0", "truncation": None, "padding": None, "added_tokens": added}
    return head | steps.stages_json(tok) | {"model": models.model_json(tok)}


def listed_tokens(spec: Json, config: Json) -> list[AddedToken]:
    """Every added token in the order in which `transformers` adds them, with no ids yet."""
    tokens = [_token(entry) for entry in get(spec, "added_tokens", list, "the file", [])]
    described = get(config, "added_tokens_decoder", dict, CONFIG, {})
    if not all(key.isdecimal() for key in described):
        raise malformed(f"added_tokens_decoder of {CONFIG} must have ids as its keys")
    known, roles = set(tokens), [content_of(config.get(role)) for role in ROLES]
    for key in sorted(described, key=int):
        if (token := _token(described[key])) not in known:
            tokens.append(replace(token, special=token.special or token.content in roles))
    contents = {token.content for token in tokens}
    for entry in named_tokens(config):
        flags = entry if isinstance(entry, dict) else {"content": entry}
        if (token := _token(flags | {"special": True})).content not in contents:
            tokens.append(token)
    return [token for token in tokens if token.content]


def with_ids(tokens: Iterable[AddedToken], vocab: dict[str, int]) -> list[AddedToken]:
    """Like `tokenizers`, ignore the ids in the file: a token takes its entry's, or the next."""
    added: dict[str, AddedToken] = {}
    next_id, taken = len(vocab), set(vocab.values())
    for token in tokens:
        token_id = added[token.content].id if token.content in added else vocab.get(token.content)
        if token_id is None:
            if max(taken) >= next_id:  # versions of `tokenizers` disagree on what comes next
                raise unsupported(f"the added token {token.content!r} after a vocabulary with gaps")
            token_id, next_id, taken = next_id, next_id + 1, {next_id}
        added[token.content] = replace(token, id=token_id)
    return sorted(added.values(), key=lambda token: token.id)


def _token(entry: Any) -> AddedToken:
    where = "an added token"
    content, special = get(entry, "content", str, where), get(entry, "special", bool, where, False)
    flags = {
        key: get(entry, key, bool, where, False) for key in ("single_word", "lstrip", "rstrip")
    }
    return AddedToken(
        0, content, special, get(entry, "normalized", bool, where, not special), **flags
    )
