import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, a list of records (as JSON Lines) or a document, and gives the file's path."""

    def write(content, name="runs.data"):
        if isinstance(content, list):
            content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
