"""Every command reads a typed path in the same way."""

import sys

import pytest

from tokenlab.cli import main

pytestmark = pytest.mark.parametrize("command", ["quiz 03 --out {}.gift", "assign 03 --out {}"])


def test_a_tilde_is_the_home_folder(command, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert main(command.format("~/mine").split()) == 0
    assert [path.stem for path in tmp_path.glob("mine.*")] == ["mine"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows assumes a home for every name")
def test_a_tilde_before_no_users_name_is_a_plain_letter(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(command.format("~draft").split()) == 0
    assert [path.stem for path in tmp_path.iterdir()] == ["~draft"]
