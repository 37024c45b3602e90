"""Run a T5 model on the CPU: weigh a question's options, or write a short text."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from graders.conversation import encodable
from graders.errors import ModelError, listing

_END, _UNKNOWN = "</s>", "<unk>"


class Engine:
    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
            self._model = ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=threads())
        except (OSError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"The int8 model in {folder} cannot be loaded ({error}). "
                "Delete that folder, and it will be made again."
            ) from error
        self._ids = self._tokenizer.get_vocab()
        self._special = {token.content for token in self._tokenizer.added_tokens.values()}

    def tokens(self, text: str) -> list[str]:
        """Plain text as tokens. Whatever spells a control token becomes the unknown token."""
        valid = encodable(text)
        tokens = self._tokenizer.tokenize(valid, add_special_tokens=False, encode_special_tokens=True)
        return [_UNKNOWN if token in self._special else token for token in tokens]

    def can_read(self, text: str) -> bool:
        """Whether the tokenizer knows half of the letters. T5's has no Chinese or Arabic, for one."""
        letters = Counter(filter(str.isalpha, text))
        unknown = sum(count for letter, count in letters.items() if _UNKNOWN in self.tokens(letter))
        return unknown <= letters.total() / 2

    def logits(self, prompt: str, options: Sequence[str]) -> list[float]:
        """The model's logit for the first token of each option: one pass serves them all."""
        firsts = [self._ids[self.tokens(option)[0]] for option in options]
        if len(set(firsts)) < len(options):
            raise ModelError(
                f"This model's tokenizer cannot tell {listing(options)} apart. Use a flan-t5 model."
            )
        (result,) = self._model.translate_batch(
            [[*self.tokens(prompt), _END]],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        vocabulary = np.asarray(result.logits[0][0]).ravel()
        return [float(vocabulary[first]) for first in firsts]

    def write(self, prompt: str, most_tokens: int) -> str:
        """The model's greedy answer."""
        (result,) = self._model.translate_batch(
            [[*self.tokens(prompt), _END]],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=most_tokens,
            disable_unk=True,
        )
        return self._tokenizer.decode(
            [self._ids[token] for token in result.hypotheses[0] if token in self._ids]
        )


@cache
def shared_engine(folder: Path) -> Engine:
    """One copy of the weights for all the judges in a process."""
    return Engine(folder)


def threads() -> int:
    """OMP_NUM_THREADS where it is set, else every core that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
