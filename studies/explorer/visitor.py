"""Who is looking at the page."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import NamedTuple

import streamlit as st

from graders.errors import InputError
from studies.annotation.invitations import LINK_PARAMETER, holder
from studies.annotation.people import known_as
from studies.explorer import address, plain, preferences, routes
from studies.explorer.authentication import LOCAL_HEADER, NOT_INVITED, TOKEN_HEADER
from studies.explorer.source import Source
from studies.store.invitations import Role, all_invitations
from studies.store.queues import read_people

SIGN_IN_OFF = (
    "Sign-in is off: a link only names its holder, and anyone who reaches this address can act as an owner, "
    'even with a revoked link. To check links, start the app with the option "--sign-in".'
)


class Visitor(NamedTuple):
    role: Role
    name: str | None  # None on this machine, where people give their own


def open_to_all() -> bool:
    return st.context.headers.get(LOCAL_HEADER) == "yes"


def identify(source: Source, *, needs: Role = "annotator") -> Visitor:
    """Asked anew at each step, so that a revoked link shuts a page that is open."""
    return guard(source, needs)()


def leave_unless_owner(source: Source) -> None:
    """For a fragment, which runs again without the page that checks its visitor."""
    try:
        identify(source, needs="owner")
    except InputError:
        st.rerun()


def guard(source: Source, needs: Role) -> Callable[[], Visitor]:
    """The same question for later, when the request is no longer at hand."""
    local, token = open_to_all(), st.context.headers.get(TOKEN_HEADER, "")

    def check() -> Visitor:
        if local:
            return Visitor("owner", None)
        invitation = holder(source.store, token)
        if invitation is None or needs not in ("annotator", invitation.role):
            raise InputError(NOT_INVITED)
        return Visitor(invitation.role, invitation.person)

    return check


def follow_invitation(source: Source) -> None:
    """With sign-in off, a link still says who has come, and takes an annotator to the labelling page."""
    if not (token := st.query_params.get(LINK_PARAMETER)):
        return
    address.put({LINK_PARAMETER: None})
    if open_to_all() and (invitation := holder(source.store, token)):
        _go_by(invitation.person)
        if invitation.role == "annotator":
            routes.go("label")


def ignores_invitations(source: Source) -> bool:
    return open_to_all() and bool(all_invitations(source.store))


def name_of(source: Source, visitor: Visitor) -> str:
    """The name that the visitor's work is stored under. The page stops here until there is one."""
    if visitor.name:
        return visitor.name
    name, people = preferences.recall("name"), read_people(source.store)
    if name in people:
        st.session_state.pop("newcomer", None)
    # A name that was joined with another is asked for again, or it would come back as a second annotator.
    if name in (*people, st.session_state.get("newcomer")):
        return name
    _ask_for_name(source, people)
    return st.stop()


def _ask_for_name(source: Source, people: list[str]) -> None:
    st.title("Who are you?", anchor=False)
    with st.container(width=640):
        about = "Here you read conversations with AI models, and say what happened in each."
        plain.lines([f"{about} Your answers are stored under your name."], "lead")
        plain.lines([SIGN_IN_OFF] * ignores_invitations(source), "caveat")
        _offer(people, "I am {}")
        with st.form("name", border=False):
            typed = st.text_input("New here? Your name" if people else "Your name")
            sent = st.form_submit_button("Continue", type="primary")
        if sent:
            _take(source, typed, people)


def change_name(visitor: Visitor, person: str) -> None:
    if visitor.name is None:
        label = plain.label(f"Not {person}?")
        st.button(label, type="tertiary", on_click=preferences.remember, args=("name", ""))


def _take(source: Source, typed: str, people: list[str]) -> None:
    try:
        name = known_as(source.store, typed)
    except InputError as error:
        plain.problem(error)
        return
    spellings = {person.casefold(): person for person in people}
    alike = get_close_matches(name.casefold(), spellings, cutoff=0.75)
    if name in people or not alike:
        _go_by(name)
        st.rerun()
    plain.lines(["Someone with nearly that name has been here. Is it you?"], "caveat")
    _offer([spellings[each] for each in alike], "Yes, I am {}")
    _offer([name], "No, {} is someone new")


def _offer(names: list[str], wording: str) -> None:
    with st.container(horizontal=True):
        for name in names:
            label = wording.format(name)
            st.button(plain.label(label), key=label, on_click=_go_by, args=(name,))


def _go_by(name: str) -> None:
    preferences.remember("name", name)
    st.session_state["newcomer"] = name
