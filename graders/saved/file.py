"""The file of a saved judge: JSON, with a version and a checksum. Nothing in it is ever run as code."""

import json
import os
from pathlib import Path
from typing import Any, Final, Literal

from graders.errors import InputError
from graders.files import reading, refuse_newer, write_text
from graders.fitted.quality import Quality
from graders.hashing import digest
from graders.models.settings import SHORTEST_KEY
from graders.rubrics.schema import Table
from graders.saved.combined import AnyPart

FORMAT: Final = 1
_WAY_OUT = "Save it again with study.save_judge(rater, path)."
_MOST_BYTES = 200_000_000


class JudgeFile(Table):
    """A judge with all that shapes its grades, and what was measured of it."""

    format: Literal[1] = FORMAT
    checksum: str = ""
    """The first 16 hex digits of the SHA-256 of all else, as ASCII JSON with sorted keys and no spaces."""
    quality: Quality | None = None
    judge: AnyPart

    def write(self, path: str | os.PathLike[str]) -> Path:
        path, content = Path(path).expanduser(), self.model_dump(mode="json")
        if path.suffix.lower() != ".json":
            raise InputError(f"A saved judge's name ends in .json, and {path.name} does not.")
        text = _laid_out(content | {"checksum": _checksum(content)})
        for variable, key in os.environ.items():
            if variable.endswith("_API_KEY") and len(key) >= SHORTEST_KEY and key.strip() in text:
                raise InputError(f"The judge's settings hold the value of {variable}. Take it out of them.")
        write_text(f"{text}\n", path)
        return path


def read_judge_file(path: str | os.PathLike[str]) -> JudgeFile:
    path = Path(path).expanduser()
    with reading(path, "a saved judge", _WAY_OUT):
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it has over {_MOST_BYTES // 10**6} MB")
        content = json.loads(path.read_bytes())
        refuse_newer(path, content, FORMAT)
        if not (isinstance(content, dict) and {"format", "checksum"} <= content.keys()):
            raise InputError(f"{path} is not a saved judge. Make one with study.save_judge(rater, path).")
        if content["checksum"] != _checksum(content):
            raise InputError(f"{path} is damaged, or was edited: its checksum does not match. {_WAY_OUT}")
        return JudgeFile.model_validate(content)


def _checksum(content: dict[str, Any]) -> str:
    return digest({key: value for key, value in content.items() if key != "checksum"})


def _laid_out(value: Any, indent: str = "") -> str:
    """Indented, but with each list of words or numbers on one line."""
    inner = f"{indent}  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{json.dumps(key)}: {_laid_out(part, inner)}" for key, part in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[\n" + ",\n".join(inner + _laid_out(part, inner) for part in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)
