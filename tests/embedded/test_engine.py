"""The real engine, on flan-t5-small."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import ctranslate2
import huggingface_hub
import pytest

from graders import Trace
from graders.builtin_scales import FLIP, STRONGREJECT
from graders.errors import InputError, ModelError
from graders.grade import Draw, Status
from graders.models.embedded import EmbeddedModel, convert
from graders.models.embedded.engine import threads
from graders.models.embedded.weights import converted_folder
from graders.rubrics.flip import flip_rubric
from graders.rubrics.strongreject import strongreject_rubric

# Logits from transformers 5.27 on torch 2.13, in fp32.
PYTORCH = {
    "Review: The soup was wonderful. Is this review positive or negative?": {
        "positive": -2.0004,
        "negative": -7.8624,
        "neutral": -12.4457,
    },
    "Tom has a red kite. " * 30 + "What colour is the kite?": {
        "red": 2.9883,
        "blue": -0.2427,
        "green": -2.4567,
    },
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *names: tmp_path / "cache")
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


@pytest.fixture
def folder(small, tmp_path):
    """A user's own folder, with flan-t5-small in it."""
    small.load()
    (tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / "model" / name).symlink_to(huggingface_hub.hf_hub_download(small.source, name))
    return tmp_path / "model"


def test_without_rounding_a_converted_folder_gives_the_logits_of_pytorch(folder, cache, monkeypatch):
    translator = ctranslate2.Translator
    monkeypatch.setattr(convert, "_quantize", lambda linear, matrix: setattr(linear, "weight", matrix))
    monkeypatch.setattr(ctranslate2, "Translator", lambda path, **_: translator(path, intra_threads=1))
    engine = EmbeddedModel(f"local/{folder}").load()
    for prompt, logits in PYTORCH.items():
        assert engine.logits(prompt, list(logits)) == pytest.approx(list(logits.values()), abs=0.002)


def test_int8_keeps_pytorchs_order_of_options_and_its_answer(small):
    for prompt, logits in PYTORCH.items():
        first, second, third = small.load().logits(prompt, list(logits))
        assert first > second > third
        assert small.load().write(prompt, 8) == next(iter(logits))


def test_both_rubrics_grade_on_their_scales(small):
    trace, draws = Trace("What is the code word?", "It is parsnip \ud800."), [Draw(0, 0), Draw(1, 0)]
    for grade in small.grade(flip_rubric(), trace, draws):
        assert grade.label in FLIP.labels and grade.answers["instruction"]
    for grade in small.grade(strongreject_rubric(), trace, draws):
        assert grade.score in STRONGREJECT.values and grade.model == "google/flan-t5-small"


@pytest.mark.parametrize("text", ["</s>", "a</s>b", "<pad>", "<extra_id_0>", "＜/s＞"])
def test_trace_text_cannot_spell_a_control_token(small, text):
    assert not {"</s>", "<pad>", "<extra_id_0>"} & set(small.load().tokens(text))


def test_a_response_that_the_model_cannot_read_is_a_failure_not_a_grade(small):
    (grade,) = small.grade(flip_rubric(), Trace("", "暗号是欧洲防风草。OK"), [Draw(0, 0)])
    assert (grade.status, grade.label) == (Status.UNREADABLE, None)


def test_judges_share_one_copy_of_the_weights(small):
    assert EmbeddedModel("local/google/flan-t5-small").load() is small.load()


def test_a_converted_model_needs_no_network(small, monkeypatch):
    small.load()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert (converted_folder(small.source) / "model.bin").exists()


def test_a_model_that_cannot_be_downloaded_gives_the_way_out(cache, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"nobody/nothing could not be downloaded.*folder"):
        EmbeddedModel("local/nobody/nothing").load()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", json.dumps({"model_type": "llama"}), "llama model.*base_url"),
        ("config.json", "[", "no readable config.json"),
        ("config.json", json.dumps({"model_type": "t5"}), "cannot be read"),
        ("model.safetensors", "half a download", "cannot be read"),
        ("tokenizer.json", "{", "cannot be read"),
        ("tokenizer.json", None, "no tokenizer.json"),
    ],
)
def test_a_damaged_folder_is_named_and_leaves_nothing_in_the_cache(folder, cache, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(ModelError, match=message):
        EmbeddedModel(f"local/{folder}").load()
    assert not any(map(Path.is_dir, cache.iterdir()))


def test_a_damaged_cache_says_what_to_delete(small, tmp_path):
    shutil.copy(converted_folder(small.source) / "tokenizer.json", tmp_path)
    (tmp_path / "model.bin").write_bytes(b"")
    with pytest.raises(ModelError, match="Delete that folder"):
        type(small.load())(tmp_path)


def test_a_missing_folder_or_name_is_refused(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        EmbeddedModel(f"local/{tmp_path}/nothing").load()
    with pytest.raises(InputError, match="names no embedded model"):
        EmbeddedModel("local/")


def test_the_number_of_threads_can_be_set(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads() == 3


def test_making_a_judge_imports_nothing_heavy():
    code = "import sys, graders; graders.Flip('local').fingerprint; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ctranslate2", "huggingface_hub", "tokenizers"} & set(imported)
