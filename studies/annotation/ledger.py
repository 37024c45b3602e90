"""What people have answered to one question, and the grades that follow from it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import Any, Literal

from graders.errors import InputError
from graders.grade import Status
from studies.annotation.people import check_may_label, rater_of
from studies.store import Store, queues
from studies.store.grades import add_grades
from studies.store.queues import Annotation, StoredQueue
from studies.store.raters import SETTLED, register_rater

State = Literal["waiting", "conflict", "unanimous", "adjudicated"]

# Labels that an audit takes over from another queue count only once all that it drew earlier was seen.
AHEAD_OF_ORDER = "Some labels were given ahead of their random order, so the figures are not representative."


class Ledger:
    """A person labels a trace once, whichever of the question's queues they meet it in.

    Use it inside one `store.reading()` or `store.writing()` block; it does not see later changes.
    """

    def __init__(self, store: Store, queue: StoredQueue) -> None:
        self._store = store
        self._queue = queue
        self._queues = {
            name: other for name, other in queues.all_queues(store).items() if other.suffix == queue.suffix
        }
        if queue.name not in self._queues:
            raise InputError(f'The queue "{queue.name}" has been removed, renamed or undone. Open it anew.')
        stored = queues.read_queue_traces(store)
        self.orders = {name: stored.get(name, []) for name in self._queues}
        self._members = {name: set(order) for name, order in self.orders.items()}
        self.answers: dict[str, dict[str, Annotation]] = defaultdict(dict)
        self.skips: dict[str, dict[str, Annotation]] = defaultdict(dict)  # by person, the latest last
        self.rulings: dict[str, Annotation] = {}
        self.trails: dict[str, list[str]] = defaultdict(list)  # the traces that each person has dealt with
        self.seen: set[str] = set()  # the traces that anyone has dealt with
        self._met_at_random: set[str] = set()
        for annotation in queues.read_annotations(store):
            if annotation.queue in self._queues:
                self._enter(annotation)

    def holding(self, trace_id: str) -> list[StoredQueue]:
        return [self._queues[name] for name, members in self._members.items() if trace_id in members]

    def in_random_queue(self, trace_id: str) -> bool:
        return any(queue.random for queue in self.holding(trace_id))

    def ruling(self, trace_id: str) -> Annotation | None:
        """A ruling made in sight of the judges cannot be used to check them."""
        ruling = self.rulings.get(trace_id)
        return None if ruling and ruling.saw_judges and self.in_random_queue(trace_id) else ruling

    def is_finished(self, trace_id: str, queue: StoredQueue | None = None) -> bool:
        """Whether a trace has the number of answers that a queue asks for; by default, any that holds it."""
        given = len(self.answers[trace_id])
        asking = [queue] if queue else self.holding(trace_id)
        return given > 0 and any(given >= each.annotators for each in asking)

    def state(self, trace_id: str, queue: StoredQueue | None = None) -> State:
        if self.ruling(trace_id):
            return "adjudicated"
        if not self.is_finished(trace_id, queue):
            return "waiting"
        verdicts = {answer.verdict for answer in self.answers[trace_id].values()}
        return "conflict" if len(verdicts) > 1 else "unanimous"

    def settled(self, trace_id: str, queue: StoredQueue | None = None) -> Annotation | None:
        """The ruling, else the answer that all of the trace's annotators gave."""
        if self.state(trace_id, queue) == "unanimous":
            return next(iter(self.answers[trace_id].values()))
        return self.ruling(trace_id)

    def is_blind(self, trace_id: str) -> bool:
        """Whether someone may yet have to label or settle a trace without the judges' verdicts."""
        return any(
            queue.random and ((given := self.settled(trace_id, queue)) is None or given.verdict is None)
            for queue in self.holding(trace_id)
        )

    def record(self, annotation: Annotation) -> None:
        """Store a step with the grades that it changes. The same step twice is stored once."""
        if self._repeats(annotation):
            return
        trace_id, reached = annotation.trace_id, self._reached()
        if annotation.step == "label":
            check_may_label(self._store, annotation.person, self._queue)
            register_rater(self._store, rater_of(annotation.person, self._queue))
        queues.add_annotation(self._store, annotation)
        self._enter(annotation)
        now_reached = self._reached()
        rows = [row for other in sorted(now_reached - reached) for row in self._grades(other, now_reached)]
        if trace_id not in now_reached - reached and annotation.step != "skip":
            rows += self._grades(
                trace_id, now_reached, [annotation.person] if annotation.step == "label" else []
            )
        add_grades(self._store, rows)

    def republish(self, trace_ids: Iterable[str]) -> None:
        """Bring the grades of traces that have joined another queue up to date."""
        add_grades(self._store, self.grades(trace_ids))

    def grades(self, trace_ids: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """The rows that follow from the answers for some traces, or for all."""
        reached, chosen = self._reached(), sorted(self.seen) if trace_ids is None else trace_ids
        return [row for trace_id in chosen for row in self._grades(trace_id, reached)]

    def _enter(self, annotation: Annotation) -> None:
        trace_id, person = annotation.trace_id, annotation.person
        if annotation.step == "adjudicate":
            self.rulings[trace_id] = annotation
        else:
            if person not in self.answers[trace_id] and trace_id not in self.skips[person]:
                self.trails[person].append(trace_id)
            if annotation.step == "skip":
                self.skips[person].pop(trace_id, None)
                self.skips[person][trace_id] = annotation
            else:
                self.answers[trace_id][person] = annotation
        self.seen.add(trace_id)
        if self._queues[annotation.queue].random:
            self._met_at_random.add(trace_id)

    def _repeats(self, new: Annotation) -> bool:
        if new.step == "skip":
            last_skip = next(reversed(self.skips[new.person].values()), None)
            return new.person in self.answers[new.trace_id] or last_skip == new
        old = self.answers[new.trace_id].get(new.person) if new.step == "label" else self.ruling(new.trace_id)
        return old is not None and old._replace(queue=new.queue) == new

    def _reached(self) -> set[str]:
        """The traces whose labels a random order accounts for."""
        orders = (self.orders[name] for name, queue in self._queues.items() if queue.random)
        return self._met_at_random.union(*(takewhile(self.seen.__contains__, order) for order in orders))

    def _grades(
        self, trace_id: str, reached: set[str], people: Iterable[str] | None = None
    ) -> list[dict[str, Any]]:
        """The rows of `people` (by default all who answered), and of `settled` once the trace is finished."""
        answers = self.answers[trace_id]
        verdicts: dict[str, Annotation | None] = {
            person: answers[person] for person in (answers if people is None else people)
        }
        if self.is_finished(trace_id) or trace_id in self.rulings:
            verdicts[SETTLED] = self.settled(trace_id)
        caveats = (queue.caveat for queue in self.holding(trace_id) if queue.caveat)
        caveat = None if trace_id in reached else next(caveats, AHEAD_OF_ORDER)
        shared = {"trace_id": trace_id, "repeat": 0, "caveat": caveat}
        return [
            {**shared, "rater": name + self._queue.suffix, **_verdict_fields(given, settled=name == SETTLED)}
            for name, given in verdicts.items()
        ]


def _verdict_fields(given: Annotation | None, *, settled: bool) -> dict[str, Any]:
    if given is None:
        return {"status": str(Status.UNSETTLED)}
    if given.step == "adjudicate":
        said = {"adjudicator": given.person, "reason": given.note}
    else:
        said = {"note": given.note} if given.note and not settled else {}
    return {
        "status": str(Status.CANNOT_TELL if given.verdict is None else Status.OK),
        "label": given.label,
        "score": given.score,
        "answers": json.dumps(said) if said else None,
    }
