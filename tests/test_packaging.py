import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile

import httpx
import pytest
from hatchling.builders.wheel import WheelBuilder
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell
from packaging.requirements import Requirement

from tests.browser.lab import wait_for_server
from tests.notebooks.lessons import LESSONS, read
from tests.support import ROOT, free_port

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_the_conda_environment_asks_for_the_same_packages():
    listed = re.findall(r"(?m)^  - (\S+>=\S+)$", (ROOT / "environment.yml").read_text("utf-8"))
    same = [re.sub("-base|-core", "", line) for line in listed]  # conda's leaner builds
    # What only Linux needs comes through pip, which reads the markers.
    usual = [line.split(";")[0] for line in wanted_on("darwin", "arm64")]
    # Some mirrors of conda-forge lack these.
    by_pip = ("text2qti", "jupyterlab-deck", "jupyterlab-language-pack")
    usual = [line for line in usual if not line.startswith(by_pip)]
    assert same == [f"python{PROJECT['requires-python']}", *usual]


def wanted_on(system, machine):
    place = {"sys_platform": system, "platform_machine": machine}
    markers = {line: Requirement(line).marker for line in PROJECT["dependencies"]}
    return [line for line, marker in markers.items() if not marker or marker.evaluate(place)]


def test_only_windows_on_arm_goes_without_what_has_no_wheel_there():
    usual, arm = wanted_on("win32", "AMD64"), wanted_on("win32", "ARM64")
    assert wanted_on("darwin", "arm64") == usual and set(usual) < set(wanted_on("linux", "x86_64"))
    assert [Requirement(line).name for line in usual if line not in arm] == ["tiktoken"]
    assert [line.split(";")[0] for line in arm if line not in usual] == ["nbconvert<7.18"]


def test_httpx_stays_below_its_new_api():
    (wanted,) = [Requirement(line) for line in PROJECT["dependencies"] if line.startswith("httpx")]
    assert "1.0" not in wanted.specifier


@pytest.mark.slow
def test_lesson_05_runs_without_tiktoken_and_says_what_it_leaves_out():
    (path,) = [lesson for lesson in LESSONS if lesson.name.startswith("05")]
    notebook = read(path)
    notebook.cells.insert(0, new_code_cell("import sys; sys.modules['tiktoken'] = None"))
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    notices = re.findall(r"Not on this machine: tiktoken</b>\. So ([^.]+)", json.dumps(notebook))
    assert len(set(notices)) == 4


def test_every_dependency_has_a_tested_version():
    pinned = (ROOT / "constraints.txt").read_text(encoding="utf-8").lower()
    for line in sum(PROJECT["optional-dependencies"].values(), PROJECT["dependencies"]):
        assert f"\n{re.split('[<>=]', line)[0]}==" in pinned


def test_the_wheel_opens_its_own_lessons_away_from_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(home := tmp_path / "installed")
    folder, port = tmp_path / "我的 lessons", free_port()
    settings = {"PYTHONPATH": str(home), "JUPYTER_TOKEN": "secret", "PYTHONIOENCODING": "ascii"}
    how = {"cwd": tmp_path, "env": os.environ | settings}
    probe = "import json, tokenlab.course as c; c.docs(); print(json.dumps(str(c.DATA)))"
    data = json.loads(subprocess.check_output([sys.executable, "-c", probe], **how))
    assert data.startswith(str(home))
    command = ["-m", "tokenlab", "lab", str(folder), "--no-browser", f"--port={port}"]
    server = subprocess.Popen([sys.executable, *command], **how)
    try:
        wait_for_server(address := f"http://127.0.0.1:{port}")
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            assert client.get("/api/contents").status_code == 403
            assert "two_hours" in client.get("/?token=secret").headers["location"]
            listing = client.get("/api/contents?token=secret").json()["content"]
        assert {entry["name"] for entry in listing} >= {lesson.name for lesson in LESSONS}
    finally:
        server.terminate()
        server.wait(30)
