"""A study as a TOML file: each table is one call of `Study`, and its keys are that call's arguments."""

from pathlib import Path

STARTER = Path(__file__).with_name("starter.toml")


def demo_folder() -> Path:
    """A checkout keeps the demo in data/, and a wheel carries it inside the package."""
    package = Path(__file__).parents[1]
    installed = package / "demo_data"
    return installed if installed.is_dir() else package.parent / "data"
