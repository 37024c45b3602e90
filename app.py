"""The explorer, from a checkout: `streamlit run app.py -- STUDY.duckdb`."""

import sys

import streamlit as st

from studies.explorer.site import Site

site = Site.from_arguments(sys.argv[1:])
app = st.App(site.show, middleware=site.middleware)
