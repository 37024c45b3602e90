"""The one hash behind ids and fingerprints. Stored studies depend on it, so it never changes."""

import hashlib
import json


def digest(value: object) -> str:
    """Sixteen hex digits that stand for any JSON value, whatever the order of its keys."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
