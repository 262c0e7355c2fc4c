import functools

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import tokenlab as tl
from tokenlab import course
from tokenlab.pipeline.superbpe import train_superbpe

TRAIN, HELD_OUT = course.train_test("english")


@functools.cache
def trained():
    return train_superbpe(iter(TRAIN), 4000, transition=3000)


def test_gain_over_bpe_on_held_out_text():
    plain = tl.train_bpe(TRAIN, 4000)
    assert trained().vocab_size == plain.vocab_size == 4000
    assert trained().merges[: 3000 - 256] == plain.merges[: 3000 - 256]
    gain = 1 - len(trained().encode(HELD_OUT)) / len(plain.encode(HELD_OUT))
    assert round(100 * gain, 1) == 16.7  # as lesson 08 shows


def test_only_stage_two_crosses_spaces():
    crossing = [len((left + right).split()) > 1 for left, right in trained().merges]
    assert not any(crossing[: 3000 - 256]) and any(crossing)
    assert [token.bytes for token in trained().tokenize(" of the 12 of the")].count(b" of the") == 2


def test_no_merge_crosses_a_document():
    with pytest.warns(UserWarning, match="fills only 258"):
        tok = train_superbpe(["a b", "a b", "a b"], 300, transition=257)
    assert tok.merges == [(b" ", b"b"), (b"a", b" b")]


@given(st.lists(st.sampled_from([" of", " the", " ", "\r\n", "12", "▁"]) | st.text()).map("".join))
def test_any_text_comes_back(text):
    assert trained().decode(trained().encode(text)) == text


def test_saves_with_the_same_ids_in_tokenizers(tmp_path):
    trained().save(tmp_path / "super")
    text = HELD_OUT + " 12345  今天 ½\r\n"
    ids = trained().encode(text)
    judge = tokenizers.Tokenizer.from_file(str(tmp_path / "super" / "tokenizer.json"))
    assert judge.encode(text).ids == ids == tl.load(tmp_path / "super").encode(text)
    assert judge.decode(ids) == trained().decode(ids) == text


@pytest.mark.parametrize(("size", "transition"), [(300, 255), (300, 301), (300, 0.9), (9, 9)])
def test_bad_sizes_are_refused(size, transition):
    with pytest.raises(tl.TokenlabError, match="transition|vocabulary size"):
        train_superbpe("a b", size, transition)
