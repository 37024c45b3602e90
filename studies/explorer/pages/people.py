"""Who may come in, and under which name."""

from urllib.parse import urlsplit

import pandas as pd
import streamlit as st

from graders.errors import InputError
from studies.annotation.people import known_as
from studies.explorer import plain
from studies.explorer.source import Source
from studies.explorer.view import choices
from studies.explorer.visitor import SIGN_IN_OFF, identify, open_to_all
from studies.store.invitations import Role, all_invitations
from studies.store.queues import read_people

_ROLES: dict[Role, str] = {"annotator": "Annotator: only labels", "owner": "Owner: can do everything"}


def show(source: Source) -> None:
    st.title("Invitations and names", anchor=False)
    plain.news()
    if open_to_all():
        plain.lines([f"{SIGN_IN_OFF} Only this computer can reach it."], "caveat")
    else:
        plain.lines(["Sign-in is on: everyone needs a personal link."], "success")
    _invite(source)
    people, invitations = read_people(source.store), all_invitations(source.store)
    if not people:
        return
    plain.heading("People")
    links = {name: each.role if each.token_hash else "revoked" for name, each in invitations.items()}
    plain.table(pd.DataFrame({"name": people, "link": [links.get(name, "none") for name in people]}))
    own = identify(source).name
    if invited := [name for name, each in invitations.items() if each.token_hash and name != own]:
        when = "once sign-in is on" if open_to_all() else "at once, also in a page that is open"
        plain.heading("Revoke a link", f"It keeps its holder out {when}. The labels stay.")
        with choices():
            name = st.selectbox("Whose link?", invited, None, width=240)
            if st.button("Revoke", disabled=not name) and name:
                source.study.revoke(name)
                plain.done(f"The link of {name} is revoked.")
    if len(people) > 1:
        _join(source, people)


def _invite(source: Source) -> None:
    plain.heading("Invite someone", "A new link replaces that person's earlier one.")
    here = urlsplit(st.context.url or "http://127.0.0.1:8501")
    with st.form("invite", width=900), choices():
        name = st.text_input("Name", width=200)
        role = st.selectbox("Role", list(_ROLES), format_func=_ROLES.__getitem__, width=240)
        home = f"{here.scheme}://{here.netloc}{here.path.rpartition('/')[0]}"
        url = st.text_input("Where they reach the app", home, width=260)
        sent = st.form_submit_button("Make a link", type="primary")
    if sent:
        with plain.problems_shown():
            if known_as(source.store, name) == identify(source).name:
                raise InputError("A new link for you would shut this page. Ask another owner for one.")
            link = source.study.invite(name, role=role, url=url.strip())
            plain.lines([f"Send this to {name} privately. It cannot be shown again."], "success")
            st.code(link, language=None, wrap_lines=True)


def _join(source: Source, people: list[str]) -> None:
    plain.heading(
        "Join two spellings of a name", "The labels of both become one annotator's. It can be undone."
    )
    with choices():
        wrong = st.selectbox("The wrong spelling", people, None, width=240)
        right = st.selectbox("The right one", [name for name in people if name != wrong], None, width=240)
        if st.button("Join", disabled=not (wrong and right)) and wrong and right:
            plain.done(source.study.rename(wrong, right, kind="annotator"))
