"""Where a served model is, and the key and headers that may be sent there."""

import ipaddress
import os
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from graders.errors import InputError, ModelError
from graders.models.settings import Provider

_OF_THE_ACCOUNT = {"openai": ("OpenAI-Organization", "OpenAI-Project")}
_OF_THE_PROTOCOL = ("accept", "anthropic-version", "content-type", "user-agent")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Endpoint:
    def __init__(self, label: str, provider: Provider, base_url: str | None) -> None:
        self._label = label
        self._provider = provider
        usual = (provider.url_variable and os.environ.get(provider.url_variable)) or provider.url
        self.url = base_url or usual
        if not _is_address(self.url):
            raise InputError(f"The base_url of {label} is not an address. One is http://localhost:8000/v1.")
        self.host = urlsplit(self.url).netloc.rpartition("@")[2]
        self.is_official = self.host == urlsplit(provider.url).netloc
        self._is_the_providers = self.is_official or self.url.rstrip("/") == usual.rstrip("/")

    @property
    def key(self) -> str:
        return os.environ.get(self._provider.key_variable or "", "").strip()

    def check_key(self) -> None:
        variable = self._provider.key_variable
        if self.is_official and not self.key:
            raise ModelError(
                f"{self._label} needs a key. Set {variable}, or give base_url= "
                'for a server of your own, or use the model "local", which needs none.'
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise ModelError(f"{variable} holds characters that no key has. Set it again.")

    def client_arguments(self, sdk: Any) -> dict[str, Any]:
        self.check_key()
        certificates = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        return {
            "api_key": self.key or "none",
            "base_url": self.url,
            "default_headers": self._withheld(sdk),
            "http_client": sdk.DefaultHttpxClient(verify=certificates),
        }

    def _withheld(self, sdk: Any) -> dict[str, Any]:
        """An SDK takes headers from its maker's variables, and would send them to any server."""
        maker = sdk.__name__
        if self._provider.name == maker and self._is_the_providers:
            return {}
        lines = os.environ.get(f"{maker.upper()}_CUSTOM_HEADERS", "").split("\n")
        names = [*_OF_THE_ACCOUNT.get(maker, ()), *(line.partition(":")[0].strip() for line in lines)]
        return {
            name: f"Bearer {self.key or 'none'}" if name.lower() == "authorization" else sdk.Omit()
            for name in names
            if name and name.lower() not in _OF_THE_PROTOCOL
        }


def _is_address(url: str) -> bool:
    try:
        address = urlsplit(url)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False


@cache
def _certificates(_file: str | None, _folder: str | None) -> Any:
    """Slow to load, so kept until the variables that httpx2 finds them by have changed."""
    import httpx2

    return httpx2.create_ssl_context()
