import base64
import csv
import io
import re
import string
from itertools import combinations

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import tokenlab as tl
from tokenlab import measure, views
from tokenlab.views import embeddings
from tokenlab.views.kit import plots
from tokenlab.views.kit.labels import Box, place_labels

matplotlib.use("agg")
MARKUP = ["<script>", "$x$"]


@pytest.fixture
def emb():
    table = np.random.default_rng(0).normal(size=(256, 8))
    table[ord("0")] = 0
    yield measure.Embeddings(tl.ByteTokenizer(), table, "random")
    plt.close("all")


def explored(emb, words):
    return views.embedding_explorer(emb, words).view.value


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Type some words"),
        ("a", "2 or more words"),
        ("a b", "Any two points lie on a line"),
        ("a，0 b c", "'0' is a zero vector"),
        ("ab c d", "ab = a + b"),
        ("ab ba", "same vector"),
        (" ".join("abcdefghijklm"), "first 12 words"),
        (" ".join(map(str, range(201))), "takes 200 words"),
    ],
)
def test_the_explorer_explains_awkward_words(emb, words, message):
    assert message in explored(emb, words)


def test_an_unknown_word_is_left_out_and_the_rest_are_drawn():
    emb = measure.Embeddings(tl.train_words("a b c", 4), np.eye(4))
    html = explored(emb, "a zebra b c")
    assert "'zebra' is unknown" in html and html.count("nearest here is") == 3


def test_the_explorer_shows_the_numbers_and_follows_its_controls(emb):
    panel = views.embedding_explorer(emb, "a b")
    assert f">{emb.similarity('a', 'b'):.2f}</td>" in panel.view.value
    assert f'title="a: nearest here is b ({emb.similarity("a", "b"):.2f})"' in panel.view.value
    panel.controls["centred"].value = True
    assert f">{emb.centred().similarity('a', 'b'):.2f}</td>" in panel.view.value


def test_hovering_over_any_point_names_its_word(emb):
    words = [*string.ascii_letters, "ab", "ba", "aab", "aaab", "aaaab"]  # some touch, two coincide
    html = explored(emb, " ".join(words))
    drawing = base64.b64decode(re.search(r"base64,([^\"]+)", html)[1]).decode()
    points = re.findall(r'cx="(\d+)" cy="(\d+)"', drawing)
    number = r"([-\d.]+)%"
    square = f"left:{number};top:{number};width:{number};height:{number}"
    targets = re.findall(f'title="([^"]*)" style="position:absolute;{square}', html)
    assert len(points) == len(targets) == len(words)
    for word, (x, y) in zip(words, points):
        across, down = 100 * int(x) / embeddings.WIDTH, 100 * int(y) / embeddings.HEIGHT
        under_mouse = [
            title
            for title, *box in targets
            for left, top, width, height in [map(float, box)]
            if left <= across <= left + width and top <= down <= top + height
        ]
        assert f"\n{word}: " in f"\n{under_mouse[-1]}"  # the last is on top


def press_save(panel):
    (button,) = [child for child in panel.children if getattr(child, "description", "") == "Save"]
    button.click()


def saved_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_save_writes_the_readers_words_as_the_widget_shows_them(emb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = views.embedding_explorer(emb, "x y")
    panel.controls["words"].value = "a 0 b =1+1"  # 0 has no direction
    press_save(panel)
    folder = tmp_path / "words-1"
    plotted = {f"{name}.{kind}" for name in ("map", "heat_map") for kind in ("png", "svg", "csv")}
    assert {file.name for file in folder.iterdir()} == {*plotted, "neighbours.csv"}
    _, *places = saved_rows(folder / "map.csv")
    assert [row[0] for row in places] == ["a", "b", "'=1+1"]
    expected = measure.pca(emb.directions(["a", "b", "=1+1"])).points
    assert np.allclose(np.array([row[1:] for row in places], float), expected, atol=1e-4)
    assert saved_rows(folder / "neighbours.csv")[1][2] == str(emb.neighbours("a")[0].token.id)

    panel.controls["words"].value = "a b"
    panel.controls["centred"].value = True
    press_save(panel)
    for name, table in [("words-1", emb), ("words-2", emb.centred())]:
        cosine = float(saved_rows(tmp_path / name / "heat_map.csv")[1][2])
        assert cosine == pytest.approx(table.similarity("a", "b"), abs=1e-4)


def test_save_with_one_word_says_what_to_do(emb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    press_save(panel := views.embedding_explorer(emb, "a"))
    assert "Type two or more words" in panel.view.value and not list(tmp_path.iterdir())


def test_long_titles_stay_inside_the_figure(emb):
    words, title = ["a", "b", "c"], "A title that goes on and on. " * 8
    flat = measure.pca(emb.directions(words))
    for figure in (views.similarity_plot(emb, words, title), views.map_plot(flat, words, title)):
        figure.draw_without_rendering()
        drawn = figure.axes[0]._left_title.get_window_extent()
        assert drawn.x1 <= figure.bbox.x1 and drawn.y1 <= figure.bbox.y1


def test_markup_stays_text(emb):
    html = explored(emb, " ".join([*MARKUP, "猫"]))
    drawing = base64.b64decode(re.search(r"base64,([^\"]+)", html)[1]).decode()
    assert "<script>" not in html + drawing and "<span>$</span>x" in html
    assert all(f">{text}</text>" in drawing for text in ["&lt;script&gt;", "$x$", "猫"])


def test_a_crowd_of_labels_never_overlaps():
    points = [(x, y) for x, y in np.random.default_rng(0).normal(200, 25, (60, 2))]
    boxes = place_labels(points, [(50, 16)] * 60, Box(0, 0, 400, 400))
    placed = [box for box in boxes if box]
    assert 25 < len(placed) < 60
    assert not any(one.overlaps(other) for one, other in combinations(placed, 2))
    assert not any(box.nearest_to(point) == point for box in placed for point in points)


@pytest.mark.filterwarnings("error")  # matplotlib warns of each glyph that it lacks
@pytest.mark.parametrize("kind", ["png", "svg"])
def test_plots_save_with_no_chinese_font_and_no_overlap(emb, monkeypatch, kind):
    monkeypatch.setattr(plots, "_installed_fonts", lambda: ["DejaVu Sans"])
    monkeypatch.setattr(plots, "_drawable", plots._drawable.__wrapped__)
    words = {"猫": "cat (zh)", "狗": None, "ab": None, "ba": None} | dict.fromkeys(MARKUP)
    expected = ["cat (zh)", "‹U+72D7›", "ab", "ba", "<script>", r"\$x\$"]
    heat = views.similarity_plot(emb, words, "Heat")
    flat = views.map_plot(measure.pca(emb.directions(words)), words, "Map", [0, 0, 1, 1, 2, 2])
    for figure in (heat, flat):
        figure.savefig(io.BytesIO(), format=kind)
    assert [label.get_text() for label in heat.axes[0].get_yticklabels()] == expected
    assert heat.axes[0].texts[0].get_text() == f"{emb.similarity('猫', '狗'):.2f}"
    assert [text.get_text() for text in flat.axes[0].texts] == expected
    flat.draw_without_rendering()
    extents = [text.get_window_extent() for text in flat.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in combinations(extents, 2))


def test_plots_refuse_what_they_cannot_draw(emb):
    with pytest.raises(tl.TokenlabError, match="2 to 40 words"):
        views.similarity_plot(emb, [], "Nothing")
    with pytest.raises(tl.TokenlabError, match="a word and a group for each"):
        views.map_plot(measure.pca(emb.directions(["a", "b"])), ["a"], "Too few")


def test_a_combining_mark_inside_a_word_gets_a_base():
    token = tl.ByteTokenizer().token(0)._replace(piece="##\u0e49")
    assert "##◌\u0e49" in views.neighbours([(token, 0.5)])
