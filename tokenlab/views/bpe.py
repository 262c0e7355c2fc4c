"""Pictures of BPE: training, merge by merge, and the tree of merges inside a token."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice

from tokenlab.errors import TokenlabError, at_least, checked_text
from tokenlab.pipeline.tokenizer import Tokenizer, check_tokenizer
from tokenlab.pipeline.training import count_chunks
from tokenlab.schemes.bpe import BPE
from tokenlab.schemes.bpe_textbook import Pair, Word, count_pairs, encoding_steps, single_bytes
from tokenlab.schemes.fast.bpe_trainer import PairIndex, learn_merges
from tokenlab.views.kit import GREY, Html, beside, stack, tag, tint
from tokenlab.views.kit.chips import chip, tokens, visible
from tokenlab.views.kit.panels import Panel, live, make_control
from tokenlab.views.kit.tables import bars, table

MOST_SLIDER_TEXT = 20_000  # characters; every move of the slider merges them again
MOST_SLIDER_MERGES = 500
MOST_WORDS_SHOWN = 60
MOST_TREE_BYTES = 48


def merge_slider(text: str, pattern: str | None = "gpt2", merges: int = 40) -> Panel:
    """Step through training on a text that the reader can edit.

    The slider ends at `merges`. When the reader types a text that needs more, it grows.
    """
    first_text, first_end = checked_text(text), at_least(0, merges, "merges")
    slider = make_control("merges", (range(first_end + 1), min(3, first_end)))

    @lru_cache(maxsize=1)
    def history(text: str) -> tuple[dict[Word, int], list[Pair]]:
        if len(text) > MOST_SLIDER_TEXT:
            raise TokenlabError(
                f"The Text box takes {MOST_SLIDER_TEXT:,} characters, and holds {len(text):,}. "
                "Paste a shorter text."
            )
        start = {single_bytes(word): count for word, count in count_chunks(text, pattern).items()}
        most = first_end if text == first_text else max(first_end, MOST_SLIDER_MERGES)
        return start, [pair for pair, _ in islice(learn_merges(start.items()), most)]

    def draw(text: str, merges: int) -> Html:
        start, pairs = history(text)
        slider.max = max(first_end, len(pairs))
        return _training_state(pairs[:merges], _merged(start, pairs[:merges]), start)

    return live(draw, text=text, merges=slider)


def _merged(words: Mapping[Word, int], pairs: list[Pair]) -> dict[Word, int]:
    index = PairIndex(words.items())
    for pair in pairs:
        index.merge(pair)
    places = iter(index.row)  # each word keeps its places and one before them; some are now empty
    return {tuple(filter(None, islice(places, len(word) + 1))): n for word, n in words.items()}


def _training_state(
    pairs: list[Pair], words: Mapping[Word, int], start: Mapping[Word, int]
) -> Html:
    newest = b"".join(pairs[-1]) if pairs else b""
    now, before = (sum(len(word) * n for word, n in corpus.items()) for corpus in (words, start))
    headline = f"After {len(pairs)} merges: {before:,} bytes are {now:,} tokens. "
    latest = ("Last merge: ", _pair(pairs[-1]), "→", chip(newest, "new", 1)) if pairs else ()
    ranked = sorted(((count, pair) for pair, count in count_pairs(words).items()), reverse=True)
    waiting = [(_pair(pair), count) for count, pair in ranked[:6]]
    commonest = sorted(words, key=lambda word: -words[word])[:MOST_WORDS_SHOWN]
    corpus = tag("div", *(_word(word, words[word], newest) for word in commonest))
    hidden = len(words) - len(commonest)
    return stack(
        tag("div", tag("b", headline), *latest),
        beside(
            bars(waiting, ["Next pairs", "Count"]) if waiting else "No pair is left to merge.",
            tag("div", corpus, f"… and {hidden:,} more" if hidden else "", style="max-width:470px"),
        ),
    )


def _pair(pair: Pair) -> Html:
    return tag("span", chip(pair[0], colour=6), "+", chip(pair[1], colour=6))


def _word(word: Word, count: int, newest: bytes) -> Html:
    chips = (
        chip(token, colour=_colour(token == newest, len(token) > 1), special=token == newest)
        for token in word[:MOST_TREE_BYTES]
    )
    times = f"…×{count}" if len(word) > MOST_TREE_BYTES else f"×{count}"
    return tag("span", *chips, tag("small", times), style="display:inline-block;margin-right:14px")


def _colour(stands_out: bool, is_merged: bool) -> int:
    """Orange, blue for any other merged token, and grey for a single byte."""
    if stands_out:
        return 1
    return 4 if is_merged else 6


def encoding_table(tokenizer: Tokenizer, word: str) -> Html:
    """The word after each merge that encoding applies, with that merge's rank."""
    scheme, steps = _steps(tokenizer, word)
    rows: list[tuple[object, ...]] = [(None, "start", tokens(steps[0]))]
    for before, after in zip(steps, steps[1:]):
        at = _changed(before, after)
        pair = (before[at], before[at + 1])
        chips = (chip(t, colour=1 if i == at else 6, special=i == at) for i, t in enumerate(after))
        rows.append((scheme.ranks[pair], _pair(pair), tag("span", *chips)))
    return table(rows, ["Rank", "Merge", "Tokens"])


def merge_tree(tokenizer: Tokenizer, word: str) -> Html:
    """Each token of the word above the two that it was made from, down to single bytes."""
    scheme, steps = _steps(tokenizer, word)
    # A node is (first unit, one past the last, level, token, rank).
    row = [(at, at + 1, 0, unit, -1) for at, unit in enumerate(steps[0])]
    nodes, parents = list(row), {}
    for before, after in zip(steps, steps[1:]):
        at = _changed(before, after)
        left, right = row[at], row[at + 1]
        level = 1 + max(left[2], right[2])
        rank = scheme.ranks[before[at], before[at + 1]]
        row[at : at + 2] = [(left[0], right[1], level, after[at], rank)]
        nodes.append(row[at])
        parents[left] = parents[right] = level
    top = max((node[2] for node in nodes), default=0)
    levels: list[list[Html]] = [[] for _ in range(top + 1)]
    for node in sorted(nodes):
        start, end, level, token, rank = node
        reach = parents.get(node, top + 1) - 1  # a box grows upwards until it meets its parent
        colour = tint(_colour(node in row, level > 0))
        style = f"text-align:center;padding:4px 12px;border:2px solid {GREY};background:{colour}"
        text = tag("code", visible(token), style="background:none;font-size:1.14em")
        under = tag("div", tag("small", f"rank {rank:,}")) if level else ""
        size = {"colspan": end - start, "rowspan": reach - level + 1}
        levels[reach].append(tag("td", text, under, **size, style=style))
    lines = (tag("tr", *cells, style="background:none") for cells in reversed(levels))
    return tag("table", *lines, style="border-collapse:collapse;margin:6px 0")


def _steps(tokenizer: Tokenizer, word: str) -> tuple[BPE, list[Word]]:
    check_tokenizer(tokenizer)
    scheme = tokenizer.scheme
    if not isinstance(scheme, BPE):
        raise TokenlabError(f"Only BPE has merges, and {tokenizer.name} is {scheme.name}.")
    chunks = tokenizer.stages(word).chunks
    if sum(len(chunk.encode()) for chunk in chunks) > MOST_TREE_BYTES:
        raise TokenlabError(
            f"There is only room to draw {MOST_TREE_BYTES} bytes. Type one or two words."
        )
    # Chunks merge apart, so we finish one before the next begins.
    row = [tuple(scheme.first_tokens(chunk)) for chunk in chunks]
    steps = [sum(row, ())]
    for index, chunk in enumerate(row):
        for merged in islice(encoding_steps(chunk, scheme.ranks), 1, None):
            row[index] = merged
            steps.append(sum(row, ()))
    return scheme, steps


def _changed(before: Word, after: Word) -> int:
    return next(at for at, token in enumerate(after) if token != before[at])
