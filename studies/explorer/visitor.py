"""Who is looking at the page."""

from typing import NamedTuple

import streamlit as st

from graders.errors import InputError
from studies.annotation.invitations import holder
from studies.annotation.people import known_as
from studies.explorer import plain
from studies.explorer.door import LOCAL_HEADER, NOT_INVITED, TOKEN_HEADER
from studies.explorer.source import Source
from studies.store.invitations import Role


class Visitor(NamedTuple):
    role: Role
    name: str | None  # None on this machine, where people give their own


def identify(source: Source, *, needs: Role = "annotator") -> Visitor:
    """Asked anew at each step, so that a revoked link shuts a page that is open."""
    if st.context.headers.get(LOCAL_HEADER) == "yes":
        return Visitor("owner", None)
    invitation = holder(source.store, st.context.headers.get(TOKEN_HEADER, ""))
    if invitation is None or needs not in ("annotator", invitation.role):
        raise InputError(NOT_INVITED)
    return Visitor(invitation.role, invitation.person)


def name_of(source: Source, visitor: Visitor) -> str:
    """The name that the visitor's work is stored under. The page stops here until there is one."""
    if visitor.name:
        return visitor.name
    name = st.query_params.get("name") or st.session_state.get("own_name")
    if not name:
        with st.form("name", width=420):
            name = st.text_input(
                "Your name", help="Your work is stored under it. Use the same one each time."
            )
            if not st.form_submit_button("Continue", type="primary"):
                st.stop()
        try:
            st.query_params["name"] = known_as(source.store, name)
        except InputError as error:
            plain.problem(error)
            st.stop()
        st.rerun()
    # The address keeps the name through a reload, and the session through a change of page.
    st.session_state["own_name"] = st.query_params["name"] = name
    return str(name)
