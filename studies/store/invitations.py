"""Who may sign in. Only the hash of a link's secret is stored."""

from typing import Literal, NamedTuple

from studies.store.database import Store

Role = Literal["annotator", "owner"]


class Invitation(NamedTuple):
    person: str
    role: Role
    token_hash: str | None  # None once revoked


def add_invitation(store: Store, invitation: Invitation) -> None:
    store.execute("INSERT INTO invitations VALUES (DEFAULT, ?, ?, ?, DEFAULT)", invitation)


def all_invitations(store: Store) -> dict[str, Invitation]:
    """Each person's latest invitation."""
    rows = store.rows("SELECT person, role, token_hash FROM invitations ORDER BY seq")
    return {row[0]: Invitation(*row) for row in rows}
