"""The embedded judge: a T5 model that runs on the CPU, with no key and no PyTorch."""

from graders.models.embedded.model import EmbeddedModel

__all__ = ["EmbeddedModel"]
