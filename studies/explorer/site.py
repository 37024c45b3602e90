"""What one server offers, and starting it."""

import argparse
import gc
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import streamlit as st
from starlette.middleware import Middleware

from studies.explorer.authentication import Authentication
from studies.explorer.offer import UPLOAD_MB, Offer

DEMO = Path("gstudy-demo", "demo.duckdb")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's own 700 makes a page wait for the collector

# .streamlit/config.toml holds the same for `streamlit run`, and says why.
OPTIONS: dict[str, Any] = {
    "server.address": "127.0.0.1",
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": UPLOAD_MB,
    "browser.gatherUsageStats": False,
    "browser.serverAddress": "127.0.0.1",
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.disableDataExport": True,
    "runner.postScriptGC": False,
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#2B8CC9",
}


@dataclass(frozen=True)
class Site:
    """`sign_in` asks for an invitation on this machine too, as is needed behind a proxy."""

    path: Path
    offer: Offer = "everything"
    sign_in: bool = False

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        parser = argparse.ArgumentParser(prog="streamlit run app.py --")
        parser.add_argument("db", nargs="?", type=Path, default=DEMO, help=f"a study (default: {DEMO})")
        parser.add_argument("--sign-in", action="store_true", help="ask everyone for an invitation link")
        given = parser.parse_args(arguments)
        return cls(given.db.expanduser().resolve(), sign_in=given.sign_in)

    @property
    def middleware(self) -> list[Middleware]:
        return [Middleware(Authentication, path=self.path, sign_in=self.sign_in)]

    def show(self) -> None:
        # The pages register a component, which needs a running server.
        from studies.explorer.frame import show

        show(self.path, self.offer)

    def serve(self, address: str, port: int | None) -> None:
        """Run until stopped. With no port, take the first free one from 8501."""
        options = {**OPTIONS, "server.address": address}
        if address not in ("0.0.0.0", "::"):
            options["browser.serverAddress"] = address
        if port is not None:
            options["server.port"] = port
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        st.App(self.show, middleware=self.middleware).run(config=options)
