"""A save that fails, is killed or meets another leaves one whole tokenizer or model, or says so."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tokenlab as tl
from tests.formats.judging import refusal
from tokenlab import lm

OLD = tl.train_bpe(["low lower lowest"], 260).with_config(model_max_length=1)
NEW = tl.train_words(["new newer newest"], 4).with_config(model_max_length=2)


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def before_each_rename(monkeypatch, action):
    rename = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (action(), rename(*paths)))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("place", range(1, 9))
def test_a_save_that_fails_at_any_rename_changes_nothing(tmp_path, monkeypatch, failure, place):
    OLD.save(tmp_path)
    before, renames = contents(tmp_path), []

    def fail():
        renames.append(None)
        if len(renames) == place:
            raise failure

    before_each_rename(monkeypatch, fail)
    with pytest.raises((KeyboardInterrupt, tl.TokenlabError)):
        NEW.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def states_during(save, folder, monkeypatch):
    """Copies of the folder as a killed process would leave it, at each rename."""
    copies = []
    with monkeypatch.context() as patch:
        copy = lambda: copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))  # noqa: E731
        before_each_rename(patch, copy)
        save()
    return copies


def test_a_killed_save_never_loads_as_a_mix(tmp_path, monkeypatch):
    OLD.save(folder := tmp_path / "tok")
    for state in states_during(lambda: NEW.save(folder, overwrite=True), folder, monkeypatch):
        if os.path.exists(f"{state}/tokenizer.json"):
            tok = tl.load(state)
            assert (tok.vocab_size, tok.config["model_max_length"]) == (260, 1)
        else:
            assert "was interrupted" in refusal(tl.load, state)
        NEW.save(state, overwrite=True)
        assert contents(tmp_path / state) == contents(folder)


def test_a_killed_save_of_a_model_never_loads_as_a_mix(tmp_path, monkeypatch):
    old, new = lm.random_model(9), lm.random_model(12)
    lm.save_model(old, folder := tmp_path / "model")
    for state in states_during(lambda: lm.save_model(new, folder, True), folder, monkeypatch):
        if os.path.exists(f"{state}/config.json"):
            assert np.array_equal(lm.load_model(state).logits([1, 2]), old.logits([1, 2]))
        else:
            assert "was interrupted" in refusal(lm.load_model, state)


def test_of_two_saves_into_one_new_folder_one_is_refused(tmp_path, monkeypatch):
    before_each_rename(monkeypatch, lambda: time.sleep(0.02))
    together = threading.Barrier(2)

    def save(tok):
        together.wait()
        tok.save(tmp_path / "new")
        return tok

    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(save, tok) for tok in (OLD, NEW)]
    [winner] = [done.result() for done in saves if not done.exception()]
    [error] = [done.exception() for done in saves if done.exception()]
    assert "already holds a different tokenizer" in str(error)
    saved = tl.load(tmp_path / "new")
    assert saved.vocab_size == winner.vocab_size and winner.config.items() <= saved.config.items()
