"""The translations keep what they must, and reach the learner. A stale one fails nothing here."""

import json
import re
import shutil

import nbformat
import polib
import pytest
from nbclient import NotebookClient

from tests.classroom.test_homework import LONGEST, rows
from tests.notebooks import translate
from tests.notebooks.lessons import LESSONS, read
from tokenlab.classroom.copies import copy_lessons
from tokenlab.classroom.editions import choosing, edition, for_jupyter, short_name
from tokenlab.classroom.notebooks import has_tag
from tokenlab.classroom.routes import read_route
from tokenlab.classroom.routes.slides import lecture
from tokenlab.cli import main
from tokenlab.sources import translations

FILES = sorted(translations.FOLDER.rglob("*.po"))
START = "00_start_here.ipynb"


def test_questions_and_exercises_translate_the_same_english_alike():
    """They are read into one table, so a choice could get the wording of another lesson."""
    first = {}
    for file in FILES:
        if file.parent.name in ("questions", "exercises"):
            for entry in polib.pofile(str(file)).translated_entries():
                key = (file.parent.parent.name, entry.msgid)
                assert first.setdefault(key, entry.msgstr) == entry.msgstr, file


@pytest.mark.parametrize("file", FILES, ids=lambda f: str(f.relative_to(translations.FOLDER)))
def test_numbers_code_and_links_are_those_of_the_english(file):
    entries = translate.polib.pofile(str(file), encoding="utf-8").translated_entries()
    faults = {entry.msgid: translate.faults(entry.msgid, entry.msgstr) for entry in entries}
    assert not {english: said for english, said in faults.items() if said}


@pytest.mark.parametrize(
    ("translation", "fault"),
    [
        ("**注意。** [这里](a.ipynb)的 `x` 是 1,500。", None),
        ("**注意。** [这里](a.ipynb)的 `x` 是 1,050。", "adds the number 1,050"),
        ("**注意。** [这里](a.ipynb)的 `y` 是 1,500。", "lacks the code `x`"),
        ("**注意。** [这里](b.ipynb)的 `x` 是 1,500。", "adds the link b.ipynb"),
        ("**注意。**看[这里](a.ipynb)，`x` 是 1,500。", "a * would show"),
        ("## **注意。** [这里](a.ipynb)的 `x` 是 1,500。", "same kind"),
    ],
)
def test_each_kind_of_fault_is_found(translation, fault):
    found = translate.faults("**Note.** [Here](a.ipynb), `x` is 1,500.", translation)
    assert fault in " ".join(found) if fault else not found


@pytest.mark.parametrize(
    ("english", "right", "wrong"),
    [
        ("12M tokens", "1200 万个词元", "12 万个词元"),
        ("8 billion", "80 亿", "8 亿"),
        ("128k, or 128,000", "12.8 万", "128 万"),
        ("1.5 trillion in 40 MB", "1.5 万亿，40 MB", "1.5 亿，40 MB"),
    ],
)
def test_numbers_are_compared_by_value(english, right, wrong):
    assert not translate.faults(english, right) and translate.faults(english, wrong)


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_chinese_copy_has_the_same_code_and_the_english_anchors(path):
    ours, theirs = (edition(read(path), path.stem, code, False).cells for code in ("en", "zh"))
    set_up = next(cell.source for cell in theirs if cell.cell_type == "code")
    added = choosing("zh", short_name(path.stem))
    assert added in set_up and set_up.startswith("# 初始化单元格")
    for english, chinese in zip(ours, theirs, strict=True):
        if english.cell_type == "code":
            lines = english.source.splitlines(), chinese.source.replace(added, "").splitlines()
            if has_tag(english, "hide-input"):  # its first line is all that a reader sees
                assert re.fullmatch("# .*[一-鿿].*", lines[1].pop(0))
                del lines[0][0]
            assert lines[0] == lines[1]
    text = "\n".join(cell.source for cell in theirs if cell.cell_type == "markdown")
    assert text.count("<span id=") == "\n".join(c.source for c in ours).count("\n##")
    assert "solutions/" not in text


def test_a_link_in_a_chinese_copy_names_the_cell_of_its_heading():
    glossary = for_jupyter(read(LESSONS[0].with_name("glossary.ipynb")), "zh").cells[0].source
    file, cell_id = re.search(r"\*\*stride\*\*.*\((\S+)#cell-id=(\S+)\)", glossary).groups()
    (cell,) = [cell for cell in read(LESSONS[0].with_name(file)).cells if cell.id == cell_id]
    assert "**stride**" in cell.source and glossary.count("#") == glossary.count("#cell-id=") + 1


def test_the_chinese_glossary_has_an_index_by_pinyin():
    glossary = edition(read(LESSONS[0].with_name("glossary.ipynb")), "glossary", "zh", True)
    index, _, table = glossary.cells[0].source.partition("</details>")
    lines = dict(re.findall(r"(?m)^- \*\*(.)\*\* (.*)", index))
    assert list(lines) == sorted(lines) and len(lines) > 15
    for letter, name in ["B", "标签"], ["C", "重叠长度"], ["S", "熵"], ["T", "填充"], ["Z", "字节"]:
        link = re.search(rf"\[{name}\](\(\S+\))", lines[letter])[1]
        assert re.search(rf"\| {name} \|.*{re.escape(link)}", table)


def test_a_new_language_needs_no_code_and_a_changed_text_is_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(translations, "FOLDER", tmp_path)
    texts = {"interface": ["[not translated yet]"], "lesson": ["## 1. A cat", "It has 4 legs."]}
    monkeypatch.setattr(translate, "english", lambda: texts)
    translate.update("fr")
    for name, french in [
        ("interface", ["[à traduire]"]),
        ("lesson", ["## 1. Un chat", "4 pattes."]),
    ]:
        for entry, text in zip(entries := translate.catalog("fr", name), french):
            entry.msgstr = text
        translate.save(entries, "fr", name)
    assert not list(translate.untranslated("fr")) and translations.languages() == ["en", "fr"]
    texts["lesson"][1] = "It has 3 legs."
    translate.update("fr", ["interface"])
    assert translate.catalog("fr", "lesson")[1].msgid == "It has 4 legs."
    translate.update("fr", ["lesson"])
    assert list(translate.untranslated("fr")) == [("lesson", "It has 3 legs.")]
    assert translate.catalog("fr", "lesson")[1].msgstr == "4 pattes."
    shown = translations.translated("## 1. A cat\nIt has 3 legs.\n\n```\nIt\n```", "fr", "lesson")
    assert shown == (
        '## 1. Un chat<span id="1.-A-cat"></span>\nIt has 3 legs. [à traduire]\n\n```\nIt\n```'
    )


def test_a_folder_remembers_its_language_and_a_change_overwrites_no_work(tmp_path):
    (source := tmp_path / "ours").mkdir()
    for lesson in LESSONS[:2]:
        shutil.copy(lesson, source)
    copy_lessons(source, mine := tmp_path / "mine", language="zh")
    assert "未经中文母语者审校" in read(mine / START).cells[0].source
    assert not copy_lessons(source, mine).written
    (mine / START).write_bytes(work := (mine / START).read_bytes() + b" ")
    report = copy_lessons(source, mine, language="en")
    assert (report.kept, report.written) == ([START], [LESSONS[1].name])
    assert (mine / START).read_bytes() == work


def test_a_chinese_notebook_checks_in_chinese_anywhere_and_is_marked_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "class").mkdir()
    for code in ("en", "zh"):
        wanted = ["00", "encode_by_rank", "--investigate", "3", "--language", code]
        wanted += ["--title", "Homework"]
        assert main(["assign", *wanted, "--out", f"{code}.ipynb"]) == 0
        copy = read(tmp_path / f"{code}.ipynb")
        copy.cells[3].source = f"{LONGEST}\ncheck(longest_token)"
        copy.cells[5].source = "def encode_by_rank(*_): pass\ncheck(encode_by_rank)"
        copy.cells[-1].source = f"my idea in {code}"
        nbformat.write(copy, tmp_path / "class" / f"{code}.ipynb")
    del copy.cells[6:]
    NotebookClient(copy, resources={"metadata": {"path": tmp_path}}).execute()
    assert "通过" in copy.cells[3].outputs[0].data["text/html"]
    assert "是不是漏写了" in copy.cells[5].outputs[0].data["text/html"]
    assert main(["check", "class", "--assignment", "zh.ipynb", "--feedback", "out"]) == 0
    english, chinese = rows(tmp_path / "marks.csv")
    assert chinese == english | {"learner": "zh"} and chinese["points"] == "1"
    assert "是不是漏写了" in (tmp_path / "out" / "zh.html").read_text(encoding="utf-8")
    assert "my idea in zh" in (tmp_path / "marks-investigate.html").read_text(encoding="utf-8")


def test_a_lecture_in_chinese():
    text = json.dumps(lecture(read_route("30"), "zh"), ensure_ascii=False)
    assert "# 什么是词元" in text and "**结果与解释**" in text and "<details>" not in text


def test_an_unknown_language_is_refused(tmp_path, capsys):
    assert main(["lab", str(tmp_path / "mine"), "--language", "zz", "--copy-only"]) == 1
    assert "Use en or zh" in capsys.readouterr().err and not list(tmp_path.iterdir())
