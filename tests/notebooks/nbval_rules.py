"""How nbval treats the lessons.

Every cell runs. Its text, HTML and Markdown are compared, but no pixels and no styles, unless a
model that it needs is missing. After the last cell, one more moves every control of every widget,
so that an error in a callback fails too.
With --again, every cell then runs a second time, the last one first, and must give the same.
"""

from collections import defaultdict
from pathlib import Path

import nbformat
import pytest
from nbval.plugin import IPyNbCell, IPyNbFile

LINK_TO_WIDGET = r'(?s)^<style>[^<]*</style><script>.*?</script><div class="still-\w+">'
SANITIZE = {
    LINK_TO_WIDGET: "<div>",
    r'data:image/png;base64,[^"]+': "PNG",  # fonts differ from machine to machine
    r' (style|class)="[^"]*"(?=[^<>]*>)': "",  # we compare what a view says, and not its look
}
USE_WIDGETS = f"import runpy; _ = runpy.run_path({str(Path(__file__).parent / 'use_widgets.py')!r})"


def pytest_addoption(parser):
    parser.addoption("--again", action="store_true", help="run each lesson's cells a second time")


def pytest_sessionstart():
    import matplotlib.font_manager  # noqa: F401  Its first import prints, so no lesson should.


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if isinstance(collector, IPyNbFile) and report.passed:
        collector.sanitize_patterns.update(SANITIZE)
        first_run = list(report.result)
        cell = nbformat.v4.new_code_cell(USE_WIDGETS, execution_count=1)
        options = {"cell_num": len(report.result), "cell": cell, "options": defaultdict(bool)}
        report.result.append(IPyNbCell.from_parent(collector, name="widgets", **options))
        for first in reversed(first_run) if collector.config.getoption("--again") else ():
            options = {"cell_num": first.cell_num, "cell": first.cell, "options": first.options}
            again = IPyNbCell.from_parent(collector, name=f"{first.name} again", **options)
            report.result.append(again)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    from tests.notebooks.lessons import missing, needs

    compared = isinstance(item, IPyNbCell) and item.options["check"]
    absent = missing(needs(item.parent.nb, item.cell)) if compared else []
    if absent:
        item.options = defaultdict(bool, item.options, check=False)
    result = yield
    if absent:
        pytest.skip(f"the cell ran, but comparing its output needs {', '.join(absent)}")
    return result
