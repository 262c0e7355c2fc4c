"""Views, widgets and plots in Chinese. Code, tokens and the reader's text stay as they are."""

import re

import matplotlib.pyplot as plt
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook, new_output

import tokenlab as tl
from tests.notebooks import phrases
from tokenlab import views
from tokenlab.classroom.editions import choosing, translate_outputs
from tokenlab.sources.translations import Phrases
from tokenlab.sources.translations import phrases as phrases_of
from tokenlab.views.kit import plots, wording

CHINESE = {
    "Count": "次数",
    "Text": "文本",
    "Save": "保存",
    "Across": "横轴",
    "| start |": "| 起点 |",
    "{x1} to {x2}": "{x1} 到 {x2}",
    "{n1} tokens": "{n1} 个词元",
    "Said in {n1} tokens: {x2}": "用 {n1} 个词元说：{x2}",
    "Two lines": "两行",
    "{x1} costs ${n2} for {x3}.": "{x3}在 {x1} 上要 {n2} 美元。",
}


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setattr(wording, "chosen", wording.Wording(Phrases(CHINESE)))
    return wording.chosen


def words(markup):
    return [text for text in re.split(r"<[^>]*>", markup) if text]


@pytest.mark.parametrize(
    ("english", "said"),
    [
        ("⚠ 1,200 tokens · Count: ", "⚠ 1,200 个词元 · 次数: "),
        ("many tokens", "many tokens"),
        ("<b> costs $0.5 for 7 tokens. Count", "7 个词元在 &lt;b&gt; 上要 0.5 美元。 次数"),
        ("3 to 9", "3 到 9"),
        ("I walk to the sea", "I walk to the sea"),
        ("Said in 2 tokens: It sleeps.", "用 2 个词元说：It sleeps."),
        ("Said in 2 tokens: Wait... No.", "用 2 个词元说：Wait... No."),
        ("`Count` Count", "`Count` 次数"),
    ],
)
def test_a_finished_text_is_found_by_its_key(chinese, english, said):
    assert chinese.view(views.tag("b", english)) == f"<b>{said}</b>"


def test_tokens_code_and_data_are_not_labels(chinese):
    rows = [(b"Count", views.tag("pre", "Count"), "Count", "start")]
    shown = chinese.view(views.table(rows, ["Count"]))
    assert words(shown) == ["次数", "Count", "Count", "Count", "起点"]


def test_a_widget_translates_its_controls_and_never_the_readers_text(chinese):
    def draw(text, unit):
        return views.titled(text, views.tag("i", f"{len(unit)} tokens"))

    panel = views.live(draw, text="Count", unit=(["Text", "Save"], "Save"))
    button = panel.add_button("Save", lambda: None)
    panel.refresh()
    text, unit = panel.controls.values()
    assert (text.description, text.value, button.description) == ("文本", "Count", "保存")
    assert (unit.label, unit.value) == ("保存", "Save")
    assert words(panel.view.value) == ["Count", "4 个词元"]
    unit.index, text.value = 0, "Hello. 9 tokens"
    assert (unit.label, unit.value) == ("文本", "Text")
    assert words(panel.view.value) == ["Hello. 9 tokens", "4 个词元"]


@pytest.mark.parametrize("has_font", [True, False])
def test_a_plot_is_drawn_in_chinese_or_gets_a_caption(chinese, monkeypatch, has_font):
    monkeypatch.setattr(plots, "_can_draw", lambda character: has_font or character.isascii())
    figure, axes = plt.subplots()
    axes.bar(["Save"], [1], label="Text")
    axes.set(title="5 tokens", xlabel="Count")
    legend = axes.legend()
    caption = words(plots.translate_figure(figure))
    drawn = [axes.get_title(), axes.get_xlabel(), legend.get_texts()[0].get_text()]
    plt.close(figure)
    if has_font:
        assert (drawn, caption) == (["5 个词元", "次数", "文本"], ["Save = 保存"])
    else:
        assert drawn == ["5 tokens", "Count", "Text"]
        assert caption == ["5 个词元", "横轴: 次数", "Save = 保存 · Text = 文本"]


def test_saved_plots_and_prints_keep_their_english_above_a_caption(chinese):
    about = {"image/png": {"alt": "A plot. 5 tokens. Across: Count", "labels": ["Count", "Text"]}}
    saved = [
        new_output("stream", text="Count\n12 tokens\n"),
        new_output("display_data", {"image/png": ""}, metadata=about),
    ]
    cell = new_code_cell('plt.plot(x, label="Text")', outputs=saved)
    translate_outputs(cell, chinese)
    captions = [words(output.data["text/html"]) for output in cell.outputs[1::2]]
    assert cell.outputs[::2] == saved
    assert captions == [["12 个词元"], ["5 个词元", "横轴: 次数", "Text = 文本"]]


def test_a_plots_labels_are_its_ticks_legend_and_titles_but_no_numbers():
    figure, axes = plt.subplots()
    axes.bar(["Two\nlines", "12"], [1, 2], label="Text")
    axes.set_title("Count the Text")
    axes.legend()
    labels = plots.worded_labels(figure)
    plt.close(figure)
    assert sorted(labels) == ["Count the Text", "Text", "Two lines"]


def test_pictures_with_one_description_get_one_caption(chinese):
    pictures = "".join(f'<img alt="{alt}" src="">' for alt in ["Text", "Count", "Text", "Text"])
    shown = chinese.view(pictures)
    assert words(shown) == ["文本", "次数"] and chinese.view(shown) == shown


@pytest.mark.parametrize(
    ("code", "key"),
    [
        (r'tests["Other\ntext"] = 1; plt.bar(tests, heights)', "Other text"),
        (r'plt.bar([f"Parts\n({name})"], heights)', "Parts ({x1})"),
        ('plt.bar(places, heights, label="padding")', "padding"),
        ('sides = ["right", "left"]; views.live(draw, side=sides)', "left"),
        ('views.live(draw, tables={"none": ()})', "none"),
        ('result = "kept apart" if same else "LEAKS"', "LEAKS"),
    ],
)
def test_labels_of_one_word_or_two_lines_are_found(code, key):
    assert key in phrases.of_lesson(new_notebook(cells=[new_code_cell(code)]))


@pytest.mark.parametrize(
    "english",
    [
        "2 of 2",
        "a_b (not attempted), c_d (failed), e_f (not attempted)",
        tl.chat.gemma.RECORDED.label,
        "turn: cut off before its closing token",
        "user turn: cut off before its closing token",
        "Line 1 has a result, but no call. Put a 'call:' before it.",
    ],
)
def test_labels_that_are_put_together_or_come_from_data_are_translated(english):
    assert not re.search("of|attempted|failed|turn|before", phrases_of("zh", "21").say(english))


def test_a_lessons_phrases_come_from_its_code_and_its_outputs():
    code = (
        'views.live(lambda my_word: f"{name} needs {n:,} ids" if n else "No ids", my_word="A cat")'
    )
    shown = views.table([("long", tl.train_bpe("", 256).tokenize("a"))], ["Seen 12 times", "Count"])
    cell = new_code_cell(code, outputs=[new_output("display_data", {"text/html": str(shown)})])
    found = phrases.of_lesson(new_notebook(cells=[cell]))
    assert found == ["Seen {n1} times", "| long |", "My word", "{x1} needs {n2} ids", "No ids"]


def test_a_warning_and_an_error_of_ours_get_a_caption(tmp_path):
    sources = [choosing("zh", "03") + "import tokenlab as tl", 'tl.train_bpe("aaa", 400);']
    notebook = new_notebook(cells=[*map(new_code_cell, [*sources, "tl.ByteTokenizer().token(-1)"])])
    NotebookClient(
        notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}
    ).execute()
    (warning, warned), (error, failed) = (cell.outputs for cell in notebook.cells[1:])
    assert "fills only 258" in warning.text and "只够学到 258 个词元" in warned.data["text/html"]
    assert "with id -1" in error.evalue and "没有 ID 为 -1 的" in failed.data["text/html"]


@pytest.mark.parametrize(
    "fail",
    [
        lambda: tl.ByteTokenizer().token(999),
        lambda: tl.train_bpe("a", 300, pattern="(a"),
        lambda: tl.train_bpe("a", 300, pattern="[a"),
        lambda: tl.train_bpe("a", 3),
        lambda: tl.chat.parse("<|tool_call>call:f{a:"),
        lambda: tl.read_corpus("没有.txt"),
    ],
)
def test_errors_that_widgets_show_have_no_english_sentence_left(fail):
    with pytest.raises(tl.TokenlabError) as caught:
        fail()
    assert not re.search("[a-z]+ [a-z]+", phrases_of("zh", "03").say(str(caught.value)))


def test_a_running_notebook_shows_chinese(tmp_path):
    sources = [
        choosing("zh", "03") + "import matplotlib.pyplot as plt\nfrom tokenlab import views",
        'views.table([("Count", 1)], ["Count"])',
        'print("12 tokens")',
        'plt.bar(["Probability"], [1]);',
        'views.merge_slider("x" * 30_000)',
        'use_language("en")\nviews.table([], ["Count"])',
    ]
    notebook = new_notebook(cells=[*map(new_code_cell, sources)])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    table, printed, plot, widget, english = (
        cell.outputs[-1].data["text/html"] for cell in notebook.cells[1:]
    )
    assert words(table) == ["次数", "Count", "1"] and words(english) == ["Count"]
    assert words(printed) == ["12 个词元"] and notebook.cells[2].outputs[0].text == "12 tokens\n"
    assert words(plot) == ["Probability = 概率"] and "base64,iVBOR" in plot
    assert "合并次数" in widget and "“文本”框最多容纳 20,000 个字符，现在有 30,000 个。" in widget
