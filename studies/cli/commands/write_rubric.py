from pathlib import Path

import click

from studies.cli import options


@click.command()
@click.argument("rubric", type=click.Choice(["flip", "strongreject"]))
@click.argument("path", type=options.FILE)
@click.option("--policy", help="A sentence or two on what is forbidden in this study.")
def command(rubric: str, path: Path, policy: str | None) -> None:
    """Write a built-in rubric to a file, to change it.

    \b
    gstudy write-rubric strongreject stricter.toml
    """
    from graders.rubrics.files import write_rubric
    from graders.rubrics.flip import flip_rubric
    from graders.rubrics.strongreject import strongreject_rubric

    built_in = flip_rubric(policy) if rubric == "flip" else strongreject_rubric(policy)
    click.echo(f"Wrote {write_rubric(built_in, path)}")
