"""What `gstudy explore` and `gstudy annotate` share."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from studies.cli import options

if TYPE_CHECKING:
    from studies.explorer.offer import Offer

NEEDS_SIGN_IN = (
    "Links are checked only while the app runs with --sign-in, or with an --address for other machines. "
    "Otherwise everyone on this machine gets in as an owner, with any link or none."
)

server_options = options.together(
    options.database,
    click.option("--port", type=click.IntRange(0, 65535), help="Default: the first free one from 8501."),
    click.option(
        "--address",
        default="127.0.0.1",
        show_default=True,
        help="Where to listen. Any address but this machine's own asks for an invitation link.",
    ),
    click.option(
        "--sign-in", is_flag=True, help="Ask for an invitation link on 127.0.0.1 too, as behind a proxy."
    ),
)


def serve(db: Path, offer: "Offer", *, address: str, port: int | None, sign_in: bool) -> None:
    from graders.models.endpoint import is_loopback
    from studies.explorer.site import Site
    from studies.store import Store
    from studies.store.invitations import all_invitations

    invites = sign_in or not is_loopback(address)
    is_new = offer == "everything" and not invites and not db.expanduser().exists()
    path = db.expanduser().resolve() if is_new else options.open_study(db).path
    if is_new:
        click.echo(f"There is no study at {path} yet. The first file that you upload makes it.")
    elif invites:
        invite = f"gstudy invite {shlex.quote(str(db))} NAME --url ADDRESS"
        click.echo(f"Sign-in is on. Everyone needs a personal link: {invite}")
    elif all_invitations(Store(path)):
        click.echo(f"Sign-in is off, though this study has invitations. {NEEDS_SIGN_IN}", err=True)
    if not is_loopback(address):
        click.echo("Links and traces travel unencrypted unless a TLS proxy stands in front.", err=True)
    Site(path, offer, sign_in).serve(address, port)
