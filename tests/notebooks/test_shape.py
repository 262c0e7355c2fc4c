"""What every lesson must be, besides right. Its cells can have these tags:

hide-input            The code is folded. Its first line is a comment that says what it does.
predict               A Predict. A learner's copy folds the outputs after it.
investigate           The open question.
pause                 A good place to stop. A lecture leaves it out.
for:NAME              Homework takes this cell along with the exercise NAME.
needs:gpt2            Without that download or library, the cell must run, but its output is not
                      compared. The notebook's metadata can list `needs` for all cells.
smaller-in-a-browser  It does less work there.
nbval-ignore-output   Timings. A lesson may have three.
"""

import ast
import builtins
import re
import symtable

import pytest

from tests.notebooks.lessons import LESSONS, TWO_HOURS, read
from tests.notebooks.timing import LONGEST_SITTING, PAUSE, minutes, sittings
from tests.support import ROOT
from tokenlab.classroom.notebooks import has_tag

pytestmark = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
# In these lessons, a ### part goes on from the one before it. In the others, each stands alone.
PARTS_GO_ON = ("01", "05", "06", "10", "11", "12", "13", "17", "18", "20", "21", "two")


def code_cells(path):
    return [cell for cell in read(path).cells if cell.cell_type == "code"]


def outputs(path):
    return [output for cell in code_cells(path) for output in cell.outputs]


def test_is_saved_as_one_run_from_the_top(path):
    # nbval passes a cell that was saved unexecuted, whatever it prints.
    counts = [cell.execution_count for cell in code_cells(path)]
    assert counts == list(range(1, len(counts) + 1))


def test_is_small_and_holds_no_widget_state(path):
    assert path.stat().st_size < 500_000
    assert "widgets" not in read(path).metadata


def test_saved_outputs_are_clean(path):
    assert not [o for o in outputs(path) if o.output_type == "error" or o.get("name") == "stderr"]
    text = path.read_text(encoding="utf-8")
    assert not re.search(r"(?<![\w/+])/(tmp|home|root|work|Users)/|Not on this machine:", text)


def test_few_cells_are_excused_from_comparison(path):
    tags = [tag for cell in code_cells(path) for tag in cell.metadata.get("tags", [])]
    assert {tag for tag in tags if tag.startswith(("nbval", "raises"))} <= {"nbval-ignore-output"}
    assert tags.count("nbval-ignore-output") <= 3
    assert not any("NBVAL_" in cell.source for cell in code_cells(path))


def test_times_with_a_clock_that_is_fine_enough_on_windows(path):
    """There, the other clocks move in steps of 16 ms."""
    code = "\n".join(cell.source for cell in code_cells(path))
    assert not re.findall(r"process_time|thread_time|monotonic|time\.time\b", code)


def test_has_a_widget_that_leaves_a_picture(path):
    assert any("still picture" in o.get("data", {}).get("text/html", "") for o in outputs(path))


def test_every_plot_says_what_it_shows(path):
    plots = [o for o in outputs(path) if "image/png" in o.get("data", {})]
    assert all(plot.metadata["image/png"]["alt"].startswith("A plot. ") for plot in plots)


def test_links_lead_somewhere(path):
    prose = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", prose))
    assert not [target for target in targets if not (path.parent / target).exists()]


def names(code):
    """The global names that the code defines, and those that it uses."""
    top = symtable.symtable(code, "cell", "exec")
    defined = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    used, tables = set(), [top]
    for table in tables:
        tables += table.get_children()
        used |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        defined |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_assigned()}
    return defined, used


def test_each_section_needs_only_the_set_up_cell(path):
    set_up = code_cells(path)[0]
    always = names(set_up.source)[0] | {*dir(builtins), "display"}
    known, section = set(always), ""
    start = "^## .*" if path.name.startswith(PARTS_GO_ON) else "^###? .*"
    for cell in read(path).cells:
        if cell.cell_type == "code":
            defined, used = names(cell.source)
            known |= defined
            assert not used - known, f"{section} uses names from another section"
        elif heading := re.search(start, cell.source, re.MULTILINE):
            known, section = set(always), heading[0]


def names_from_earlier_cells(code):
    """The globals that the cell reads without having set them, and all that its functions read."""
    defined, used = names(code)
    own, early = set(), set()
    for statement in ast.parse(code).body:
        sets, reads = names(ast.unparse(statement))
        simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr)
        early |= (reads if simple else reads - sets) - own
        own |= sets
    return early | (used - defined)


def test_no_cell_changes_a_name_that_an_earlier_cell_takes_from_another(path):
    """Else the earlier one, run again after Run All, works on the wrong thing."""
    relied_on = set()
    for cell in code_cells(path):
        relied_on |= names_from_earlier_cells(cell.source)
        top = symtable.symtable(cell.source, "cell", "exec").get_symbols()
        changed = {symbol.get_name() for symbol in top if symbol.is_assigned()} & relied_on
        assert not changed, f"{changed} is set again in:\n{cell.source}"


def test_the_time_follows_the_rule_and_a_long_lesson_says_where_to_pause(path):
    cells = read(path).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    stated = int(re.search(r"\*\*Time:\*\* about (\d+) minutes", prose)[1])
    assert abs(stated - minutes(cells, every_step=path == TWO_HOURS)) <= 5
    assert max(map(minutes, sittings(cells))) <= LONGEST_SITTING, f"add a cell with {PAUSE}"


def test_few_results_wait_behind_a_predict(path):
    predicts, folded, plots = 0, False, []
    for cell in read(path).cells:
        if cell.cell_type == "markdown":
            folded = has_tag(cell, "predict")
            assert folded == ("**Predict.**" in cell.source)
            predicts += folded
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "image/png" in data or re.search("<svg|<img", data.get("text/html", "")):
                plots.append(not folded)
    assert predicts <= 4 and sum(plots) >= 0.75 * len(plots)


def test_folded_code_says_what_it_does(path):
    cells = code_cells(path)
    assert has_tag(cells[0], "hide-input")
    for cell in cells:
        is_folded = has_tag(cell, "hide-input")
        assert is_folded == cell.metadata.get("jupyter", {}).get("source_hidden", False)
        assert cell.source.startswith("# ") or not is_folded


def test_imports_only_documented_modules(path):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`(?:[\w.]+\.)?(\w+)`", page.partition("### Modules to")[2]))
    documented |= {"tokenlab", "exercises", "course", "views", "chat", "lm", "measure"}
    for cell in code_cells(path):
        for node in ast.walk(ast.parse(cell.source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tokenlab"):
                names = {alias.name for alias in node.names}
                assert node.module.rpartition(".")[2] in documented or names <= documented


def test_ends_with_its_questions(path):
    name = path.stem[:2] if path.stem[0].isdigit() else path.stem
    assert f'questions("{name}")' in "".join(cell.source for cell in code_cells(path))
