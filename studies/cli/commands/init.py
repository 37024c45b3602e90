import shlex
import shutil
from pathlib import Path

import click

from graders.errors import InputError
from studies.cli import options
from studies.study_file import STARTER


@click.command()
@click.argument("study_file", metavar="[STUDY.toml]", default="study.toml", type=options.FILE)
def command(study_file: Path) -> None:
    """Write a starter study file."""
    if study_file.exists():
        raise InputError(f"{study_file} is there already, and was left as it is. Give another name.")
    shutil.copyfile(STARTER, study_file)
    click.echo(f"Wrote {study_file}. Name your traces and your judge in it, then see what it would cost:")
    click.echo(f"  gstudy run {shlex.quote(str(study_file))} --dry-run")
