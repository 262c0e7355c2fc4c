"""Run lessons and save their outputs: python -m tests.notebooks.refresh [--record] [NUMBER ...]

With --record, a first run makes their recordings in data/recordings/ again, which takes minutes.
Refresh after your last save in JupyterLab, which leaves references to live widgets.
"""

import base64
import io
import json
import os
import re
import sys

import nbformat
from nbclient import NotebookClient
from PIL import Image

from tests.notebooks.lessons import LESSONS, missing, needs, read
from tests.notebooks.nbval_rules import LINK_TO_WIDGET
from tokenlab.classroom.notebooks import has_tag
from tokenlab.files import write_whole
from tokenlab.views.kit.panels import WIDGET

# For this run alone, a figure's plain text also carries what the plot shows.
DESCRIBE_PLOTS = """
import json
from matplotlib.figure import Figure
from tokenlab.views.kit.plots import description, worded_labels

def described(figure, plain=Figure.__repr__):
    about = {"alt": description(figure), "labels": worded_labels(figure)}
    return plain(figure) + "\\n" + json.dumps(about)

Figure.__repr__ = described
"""


def in_256_colours(encoded):
    """A base64 PNG with a palette. A plot looks the same, and takes about a third of the room."""
    image, file = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGBA"), io.BytesIO()
    if image.getchannel("A").getextrema() == (255, 255):
        image = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    else:  # a coarser method, but it keeps what is see-through
        image = image.quantize(256, Image.Quantize.FASTOCTREE)
    image.save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode("ascii")


def record(path):
    client = NotebookClient(read(path), resources={"metadata": {"path": path.parent}})
    client.execute(env=os.environ | {"TOKENLAB_RECORD": "1"})


def refresh(path, with_recordings=False):
    notebook = read(path)
    if absent := missing({name for cell in notebook.cells for name in needs(notebook, cell)}):
        sys.exit(f"{path.name} is left as it was: its outputs need {', '.join(absent)}.")
    if with_recordings and "course.recorded(" in "".join(cell.source for cell in notebook.cells):
        record(path)
    options = {"store_widget_state": False, "record_timing": False, "coalesce_streams": True}
    options["extra_arguments"] = [f"--IPKernelApp.code_to_run=exec({DESCRIBE_PLOTS!r}, {{}})"]
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.metadata.pop("jupyter", None)
        if has_tag(cell, "hide-input"):  # the pages fold by this tag, and JupyterLab by its own key
            cell.metadata.jupyter = {"source_hidden": True}
        # With no kernel, only a widget's picture can show.
        cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
        for output in cell.outputs:
            data = output.get("data", {})
            if "text/html" in data:
                data["text/html"] = re.sub(LINK_TO_WIDGET, "<div>", data["text/html"])
            if "image/png" in data:
                data["image/png"] = in_256_colours(data["image/png"])
                data["text/plain"], _, about = data["text/plain"].partition("\n")
                output.metadata.setdefault("image/png", {}).update(json.loads(about or "{}"))
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    write_whole(path, (nbformat.writes(notebook) + "\n").encode())


if __name__ == "__main__":
    os.environ.update(TQDM_DISABLE="1", TOKENLAB_OFFLINE="1")
    numbers = tuple(word for word in sys.argv[1:] if word != "--record")
    chosen = [path for path in LESSONS if path.name.startswith(numbers or "")]
    if not chosen:
        sys.exit(f"No lesson's name starts with {' or '.join(numbers)}.")
    for lesson in chosen:
        refresh(lesson, with_recordings="--record" in sys.argv)
        print("Refreshed", lesson.name)
