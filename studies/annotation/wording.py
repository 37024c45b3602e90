"""What both the app and the terminal say of a queue."""

import math

from studies.text import count


def held_for(person: str, minutes: float) -> str:
    return f"One trace is held for {person}, for up to {count(max(math.ceil(minutes), 1), 'more minute')}."
