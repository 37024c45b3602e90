"""Finding a file's traces in a study that holds less of them, and giving back what they lost.

Format 1 kept no tool call, reasoning or image. Its traces keep their ids, and so their labels, samples and
queues; `content_id` then holds the id that the whole trace would have had.
"""

from collections.abc import Iterator

import pandas as pd

from graders.errors import listing
from graders.hashing import digest
from studies.columns import among
from studies.readers.request import Job
from studies.readers.trace_texts import texts_in_format_1
from studies.store import Store, new_traces, restored, samples
from studies.store.traces import FULL
from studies.text import count


def ids_in_study(
    store: Store, job: Job, traces: pd.DataFrame, identified: pd.DataFrame, apart: pd.Series | None
) -> list[str]:
    """The id that each of the `identified` traces has in this study, or is to have."""
    stored = restored.identities(store)
    is_whole = stored["content_id"].notna()
    own = identified["trace_id"].tolist()
    found = dict(zip(stored["content_id"][is_whole], stored["trace_id"][is_whole], strict=True))
    older = stored[~is_whole]
    is_open = ~among(identified["trace_id"], list(found))
    may_differ = identified[FULL].notna() | ~among(identified["trace_id"], older["trace_id"])
    if len(older) and (is_open & may_differ).any():
        flat = traces.drop(columns=FULL, errors="ignore")
        flat = flat.assign(**texts_in_format_1(job.table, job.layout.fields, traces.index))
        was = new_traces.identify(flat, apart=apart)["trace_id"]
        again = _of_this_file(identified.assign(trace_id=was)[is_open], older)
        found |= restored.restore(store, again)
        job.report.notes += _notes(store, again["trace_id"].tolist())
    # A trace whose id is held by another one, which once read the same, needs an id of its own.
    taken = set(found.values())
    return [found.get(each) or (digest([each, "another"]) if each in taken else each) for each in own]


def _of_this_file(traces: pd.DataFrame, older: pd.DataFrame) -> pd.DataFrame:
    """Another file's trace may read the same without its calls. A renamed file holds all of the old one's."""
    met = pd.Series(among(older["trace_id"], traces["trace_id"]), older.index)
    older = older.assign(all_met=met.groupby(older["source"], dropna=False).transform("all"))
    both = traces.merge(older[["trace_id", "source", "all_met"]], on="trace_id", suffixes=("", "_stored"))
    return both[both["all_met"] | (both["source"].fillna("") == both["source_stored"].fillna(""))]


def _notes(store: Store, trace_ids: list[str]) -> Iterator[str]:
    changes = restored.changes(store, trace_ids)
    if not changes:
        return
    yield (
        f"Restored {count(sum(changes.values()), 'trace')} that the study had without tool calls, reasoning "
        "or images. Ids, samples and people's labels stay."
    )
    graded = restored.graded_on_less(store)
    graded = graded[among(graded["trace_id"], trace_ids)]
    if len(by_graders := graded[~graded["by_people"]]):
        yield (
            f"These grades were made on less than is now there, and no longer count: {_tally(by_graders)}. "
            "Make them again with the same study.grade(...) or gstudy grade, which asks for these alone."
        )
    if len(by_people := graded[graded["by_people"]]):
        yield f"These labels were given on less than is now there, and still count: {_tally(by_people)}."
    if (gained := changes.get(restored.FIRST_RESPONSE)) and samples.all_samples(store):
        yield (
            f"Earlier samples do not cover the {count(gained, 'trace')} that had no response until now. "
            'Draw another, or grade with sample="all".'
        )


def _tally(graded: pd.DataFrame) -> str:
    return listing(f"{name} ({count(n, 'trace')})" for name, n in graded["rater"].value_counts().items())
