"""Errors and warnings meant for the user. Each names the thing, the cause and the way out."""

import errno
from collections.abc import Iterable
from numbers import Integral, Real


class GraderStudiesError(Exception):
    """Something that the user can put right. The command line shows it without a traceback.

    Example:
        >>> try:
        ...     study.add_traces("runs.csv")
        ... except GraderStudiesError as error:
        ...     print(error)
    """


class InputError(GraderStudiesError, ValueError):
    """An argument or a file cannot be used as it is."""


class ModelError(GraderStudiesError):
    """A model cannot be used: a missing key, an unknown name, a failed download, an empty account."""


class StoreError(GraderStudiesError):
    """A study's database cannot be opened."""


class StudyWarning(UserWarning):
    """The work was done, but its result could mislead.

    Example:
        >>> warnings.simplefilter("error", StudyWarning)
    """


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join names for a message, so that a thousand of them still give a short one."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more if names else "none"


def check_whole(value: object, name: str, least: int = 1) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name}= is a whole number from {least} up; got {value!r}.")


def check_share(value: object, name: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name}= is a share between 0 and 1, such as 0.5; got {value!r}.")


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
