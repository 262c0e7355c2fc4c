import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances, linear_kernel
from tokenizers import Tokenizer

import tokenlab as tl
from tests.support import fetched
from tokenlab import course, measure
from tokenlab.formats.safetensors import read_tensors
from tokenlab.measure import embeddings

WORDS = ["cat", "dog", "car", "bus", "red", "blue", "two", "three"]


def real_table(name):
    fetched(name), fetched(f"{name}-embeddings")
    return measure.load_embeddings(name)


@pytest.fixture
def toy():
    """Rows for <unk>, a, b, c, twin and zero, and a spare row that no token uses."""
    table = [[1, 1], [1, 0], [3, 4], [0, 2], [3, 4], [0, 0], [1, 0]]
    return measure.Embeddings(tl.train_words("a b c twin zero", 6), np.array(table, np.float32))


@pytest.mark.parametrize(
    ("name", "words", "to_dog", "to_car"),
    [
        ("bert", "cat dog car", 0.508, 0.391),
        ("bert-multilingual", "cat dog car", 0.197, 0.248),
        ("bert-multilingual", "猫 狗 车", 0.456, 0.173),
        ("gpt2", "cat dog car", 0.550, 0.381),
    ],
)
def test_cat_dog_and_car(name, words, to_dog, to_car):
    emb, (cat, dog, car) = real_table(name), words.split()
    assert round(emb.similarity(cat, dog), 3) == to_dog
    assert round(emb.similarity(cat, car), 3) == to_car


@pytest.mark.parametrize("name", ["bert", "bert-multilingual", "gpt2"])
def test_the_mapped_table_and_its_rows_equal_a_direct_reading(name):
    emb = real_table(name)
    (table,) = read_tensors(fetched(f"{name}-embeddings") / "embeddings.safetensors").values()
    assert np.array_equal(emb.table, table) and not emb.table.flags.writeable
    judge = Tokenizer.from_file(str(fetched(name) / "tokenizer.json"))
    words = [*WORDS, "meerkat"]
    ids = [judge.encode(f" {word}", add_special_tokens=False).ids for word in words]
    assert len(ids[-1]) > 1
    expected = cosine_similarity([table[some].mean(axis=0) for some in ids])
    np.testing.assert_allclose(emb.similarities(words), expected, atol=1e-6)


@pytest.mark.parametrize("centred", [False, True])
def test_neighbours_equal_scikit_learns(centred):
    emb = real_table("bert")
    table, cat = emb.table.astype(float), emb.tokenizer.token_id("cat")
    if centred:
        emb, table = emb.centred().centred(), table - table.mean(axis=0)
    judges = {"cosine": cosine_similarity, "dot": linear_kernel, "distance": euclidean_distances}
    for by, judge in judges.items():
        scores = judge(table[[cat]], table)[0]
        order = np.argsort(scores if by == "distance" else -scores)
        expected = order[order != cat][:10]
        found = emb.neighbours("cat", 10, by)
        assert [token.id for token, _ in found] == expected.tolist()
        np.testing.assert_allclose([score for _, score in found], scores[expected])


def test_loading_and_searching_do_not_copy_the_table():
    real_table("bert").neighbours("cat")
    tracemalloc.start()
    emb = measure.load_embeddings("bert").centred()
    emb.neighbours("cat"), emb.neighbours("cat", by="distance")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < emb.table.nbytes / 2


def test_a_file_that_cannot_be_mapped_is_read(monkeypatch):
    def refuse(*arguments):
        raise OSError("no mapping here")

    mapped = real_table("bert")
    monkeypatch.setattr(np, "memmap", refuse)
    path = fetched("bert-embeddings") / "embeddings.safetensors"
    assert np.array_equal(embeddings._opened.__wrapped__("bert", path).table, mapped.table)


def test_a_slice_has_the_tables_first_rows_and_refuses_a_word_outside_them():
    fetched("gpt2-slice-embeddings")
    part, whole = measure.load_embeddings("gpt2-slice"), real_table("gpt2")
    assert np.array_equal(part.table, whole.table[:12_000])
    inside = [found for found in whole.neighbours("cat", 50) if found.token.id < 12_000]
    assert part.neighbours("cat", 5) == inside[:5]
    for table in (part, part.centred()):
        with pytest.raises(tl.TokenlabError, match="'kitten' is outside this slice"):
            table.similarity("cat", "kitten")


def test_unknown_words_are_refused_and_never_called_identical():
    with pytest.raises(tl.TokenlabError, match="'猫' is unknown to bert"):
        real_table("bert").similarity("猫", "狗")


def test_neighbours_skip_the_word_and_zero_and_spare_rows_and_break_ties_by_id(toy):
    assert [token.text for token, _ in toy.neighbours("a", 99)] == ["<unk>", "b", "twin", "c"]
    assert toy.scores("a")[5] == 0
    assert toy.vector("a c").tolist() == [0.5, 1]


def test_a_space_goes_before_a_word_only_where_the_script_has_spaces():
    emb = measure.Embeddings(tl.train_bpe(" a a a", 257), np.ones((257, 2)))
    assert [token.bytes for token in emb.tokens("a")] == [b" a"]
    assert [token.bytes for token in emb.tokens("b")] == [b"b"]
    assert b"".join(token.bytes for token in emb.tokens("猫")) == "猫".encode()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda emb: emb.vector(" "), "no tokens"),
        (lambda emb: emb.vector("zebra"), "unknown"),
        (lambda emb: emb.vector(np.ones(3)), "2 finite numbers"),
        (lambda emb: emb.similarity("a", "zero"), "'zero' is a zero vector"),
        (lambda emb: emb.neighbours(np.zeros(2)), "zero vector"),
        (lambda emb: emb.neighbours("a", -1), "0 or more"),
        (lambda emb: emb.neighbours("a", by="angle"), "'cosine', 'dot' or 'distance'"),
        (lambda emb: emb.similarities("a b"), "list of words"),
        (lambda emb: measure.cosine(np.zeros(2), np.ones(2)), "zero vector"),
        (lambda emb: measure.Embeddings(emb.tokenizer, np.ones((2, 2))), "6 rows"),
        (lambda emb: measure.pca(emb.directions([])), "2 or more words"),
        (lambda emb: measure.pca(emb.directions(["a"])), "2 or more words"),
        (lambda emb: measure.pca(emb.directions(["b", "twin"])), "same vector"),
        (lambda emb: measure.pca(["a", "b"]), "rows of finite numbers"),
        (lambda emb: measure.tsne(emb.directions(["a", "b"])), "3 or more words"),
        (lambda emb: measure.tsne(emb.directions(["a", "b", "c"])), "from 1 to 2"),
        (lambda emb: measure.clusters(emb.directions(["a", "b", "twin"]), 3), "1 to 2"),
        (lambda emb: measure.train_embeddings(emb.tokenizer, ""), "more text"),
        (lambda emb: measure.train_embeddings(emb.tokenizer, "a b", window=0), "1 or more"),
        (lambda emb: measure.load_embeddings("t5"), "Pick from bert"),
    ],
)
def test_bad_input_gets_a_message(toy, call, message):
    with pytest.raises(tl.TokenlabError, match=message):
        call(toy)


def test_maps_and_clusters_equal_scikit_learns():
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(3, 9)), 5, axis=0) + rng.normal(0, 0.1, (15, 9))
    judge, (points, kept) = PCA(2).fit(vectors), measure.pca(vectors)
    theirs = judge.transform(vectors)
    np.testing.assert_allclose(points, theirs * -np.sign(theirs[0]), atol=1e-9)
    np.testing.assert_allclose(kept, judge.explained_variance_ratio_)
    np.testing.assert_allclose(measure.pca(-vectors).points, points, atol=1e-9)
    groups = measure.clusters(vectors, 3)
    assert groups == [0] * 5 + [1] * 5 + [2] * 5
    assert adjusted_rand_score(groups, KMeans(3, random_state=1).fit_predict(vectors)) == 1
    layout = TSNE(perplexity=4, init="random", method="exact", random_state=2)
    np.testing.assert_allclose(measure.tsne(vectors, 4, 2).points, layout.fit_transform(vectors))


def test_two_words_lie_on_a_line_at_their_true_distance(toy):
    points, kept = measure.pca(toy.directions(["a", "c"]))
    np.testing.assert_allclose(points, [[-(0.5**0.5), 0], [0.5**0.5, 0]])
    assert kept == pytest.approx((1, 0))


def test_trained_vectors_equal_a_dense_computation():
    docs = course.docs("english")[:3]
    tok = tl.train_words(docs, 150).with_tokens(["never-seen"])
    counts = np.zeros((150, 150))
    for ids in map(tok.encode, docs):
        for gap in (1, 2):
            np.add.at(counts, (ids[gap:], ids[:-gap]), 1)
    counts += counts.T
    ratio = counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0))
    left, strengths, _ = np.linalg.svd(np.log2(np.maximum(ratio, 1)))
    expected = left[:, :10] * strengths[:10]
    table = measure.train_embeddings(tok, iter(docs), width=10).table
    np.testing.assert_allclose(table[:150] @ table[:150].T, expected @ expected.T, atol=1e-7)
    assert not table[150].any()


def test_without_the_download_the_course_says_so_and_labels_its_stand_in(monkeypatch):
    def absent(name):
        raise course.store.NotFetched(name)

    shown = []
    monkeypatch.setattr(course.store, "locate", absent)
    monkeypatch.setattr(course, "display", shown.append)
    emb = course.embeddings("bert-multilingual")
    assert "tokenlab fetch bert-multilingual bert-multilingual-embeddings" in shown[0]
    assert emb.name == "stand-in for bert-multilingual" and emb.tokenizer.stand_in
    assert emb.similarity("three", "four") > emb.similarity("three", "猫")
