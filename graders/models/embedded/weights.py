"""Find a model in a folder or on the Hugging Face hub, and keep its int8 copy."""

import json
import logging
import shutil
from pathlib import Path

import huggingface_hub
from filelock import FileLock
from httpx2 import HTTPError
from huggingface_hub.errors import RepositoryNotFoundError
from safetensors import SafetensorError

from graders.errors import ModelError
from graders.hashing import digest

_FILES = ("config.json", "tokenizer.json", "*.safetensors")
_WAY_OUT = (
    'Use "local", or "local/" followed by the hub name or folder of a T5 model with config.json, '
    "tokenizer.json and safetensors weights, such as google/flan-t5-small."
)


def converted_folder(source: str) -> Path:
    """The folder of the int8 model, which is made on first use. After that, no network is needed."""
    folder = Path(source).expanduser()
    is_folder = folder.is_dir()
    if not is_folder and source.startswith(("/", ".", "~")):
        raise ModelError(f"The model folder {source} does not exist. {_WAY_OUT}")
    try:
        cache = huggingface_hub.cached_assets_path("grader-studies", "int8")
        target = cache / f"{folder.name}-{digest(_contents(folder) if is_folder else source)}"
        if not target.exists():
            with FileLock(f"{target}.lock"):
                if not target.exists():
                    _convert(source, folder if is_folder else _download(source), target)
    except OSError as error:
        raise ModelError(
            f"The int8 copy of {source} could not be made: {error}. "
            "Free some disk space, or set HF_HOME to a folder that you can write to."
        ) from error
    return target


def _contents(folder: Path) -> list[tuple[str, int, int]]:
    """Changes when the model in a folder does, so that a stale copy is never used."""
    files = sorted(path.resolve() for pattern in _FILES for path in folder.glob(pattern))
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _download(name: str) -> Path:
    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity(logging.ERROR)
    try:
        # The small file first, so that no gigabytes are fetched for a model of another kind.
        _require_t5(name, Path(huggingface_hub.hf_hub_download(name, "config.json")))
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=list(_FILES)))
    except (RepositoryNotFoundError, ValueError) as error:
        raise ModelError(
            f"{name} is neither a folder nor a model open to you on the hub. {_WAY_OUT}"
        ) from error
    except (OSError, HTTPError) as error:
        raise ModelError(
            f"{name} could not be downloaded from Hugging Face ({type(error).__name__}). Check the name, "
            'the network and the free disk space, or copy the model here and use "local/" and its folder.'
        ) from error
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)


def _require_t5(source: str, config: Path) -> None:
    try:
        kind = json.loads(config.read_bytes())["model_type"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ModelError(f"{source} has no readable config.json. {_WAY_OUT}") from error
    if kind != "t5":
        raise ModelError(
            f"{source} is a {kind} model, and the embedded judge runs only T5 models. "
            "Serve it with Ollama, vLLM or llama.cpp, and give the judge that server's base_url."
        )


def _convert(source: str, folder: Path, target: Path) -> None:
    from graders.models.embedded.convert import convert

    _require_t5(source, folder / "config.json")
    if missing := [pattern for pattern in _FILES if not any(folder.glob(pattern))]:
        raise ModelError(f"{source} has no {missing[0]} file. {_WAY_OUT}")
    unfinished = Path(f"{target}.unfinished")
    unfinished.mkdir(exist_ok=True)
    try:
        convert(folder, unfinished)
        unfinished.rename(target)
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise ModelError(
            f"The model in {folder} cannot be read ({type(error).__name__}: {error}). "
            "Fetch it again; its weights must be float32 or float16."
        ) from error
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
