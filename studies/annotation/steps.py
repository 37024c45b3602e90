"""The steps of labelling and settling, as the app and Python both take them."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graders.errors import InputError
from graders.trace import Trace
from studies.annotation.ledger import Ledger
from studies.annotation.oversight import QueueOversight
from studies.annotation.people import check_may_label, known_as
from studies.annotation.probe_ends import not_needed
from studies.annotation.tasks import Answer, Conflict, Progress, Task, Verdict, checked_verdict, in_words
from studies.store import queues
from studies.store.grades import read_grades
from studies.store.queues import Annotation, Lease, Step
from studies.store.raters import PEOPLE, all_raters
from studies.store.traces import as_traces, read_traces
from studies.text import count, one_line, storable


class Queue(QueueOversight):
    """Traces for people to label. It holds no state, so any number of processes may share one.

    Example:
        >>> task = queue.next("ana")
        >>> queue.label("ana", task.trace_id, "PARTIAL", note="One ingredient of three.")
    """

    def next(self, annotator: str, *, skipped: bool = False) -> Task | None:
        """Hand an annotator a trace, and hold it for them until they label or skip it.

        Args:
            annotator: the person's name. Case and spacing do not matter.
            skipped: go through the traces that they skipped.

        Returns:
            The task, or None where nothing is left for them or the queue is closed.
        """
        with self._store.writing():
            person, ledger = known_as(self._store, annotator), self._ledger()
            leases, now = queues.read_leases(self._store, self.name), time.time()
            held = leases.get(person)
            waiting = self._waiting(ledger, person, leases, skipped=skipped)
            if not waiting or self._closed:
                return None
            check_may_label(self._store, person, self.settings)
            trace_id = held.trace_id if held and held.trace_id in waiting and not skipped else waiting[0]
            if not held or held.trace_id != trace_id or held.expires <= now:
                lease = Lease(trace_id, now + 60 * self.settings.lease_minutes)
                queues.add_lease(self._store, self.name, person, lease)
            return self._task(ledger, person, trace_id)

    def back(self, annotator: str, before: str | None = None) -> Task | None:
        """The annotator's last trace, or the one `before` a trace's id, with their own answer; else None."""
        with self._store.reading():
            person, ledger = known_as(self._store, annotator), self._ledger()
            members = set(ledger.orders[self.name])
            trail = [trace_id for trace_id in ledger.trails[person] if trace_id in members]
            earlier = trail[: trail.index(before)] if before in trail else trail
            return self._task(ledger, person, earlier[-1]) if earlier else None

    def _revisit(self, annotator: str, trace_id: str) -> Task:
        """Any trace of the queue as a task, with the `annotator`'s own answer where they gave one."""
        with self._store.reading():
            self._check_member(ledger := self._ledger(), trace_id)
            return self._task(ledger, known_as(self._store, annotator), trace_id)

    def label(
        self, annotator: str, trace_id: str, verdict: Verdict, *, note: str = "", seen: Task | None = None
    ) -> None:
        """Store an annotator's answer. After a change of mind, the latest counts.

        Args:
            annotator: the person's name.
            trace_id: that of a task.
            verdict: a label or a score; None is "cannot tell".
            note: whatever they want the adjudicator to know.
            seen: the task as it was shown. If the name has given another answer since, nothing is stored.
        """
        verdict = checked_verdict(self.settings.scale, verdict)
        with self._store.writing():
            person, ledger = known_as(self._store, annotator), self._ledger()
            given = ledger.answers[trace_id].get(person)
            if seen and given and Answer.of(given) != seen.earlier and given.verdict != verdict:
                raise InputError(
                    f"{person} has meanwhile answered {in_words(given.verdict)} in another window. "
                    "Answer again to replace that."
                )
            if seen and given and not seen.earlier:
                note = note or given.note
            self._record(ledger, person, trace_id, "label", verdict, note)

    def skip(self, annotator: str, trace_id: str, *, note: str = "") -> None:
        """Leave a trace to the other annotators. An answer already given stays, and takes the `note`."""
        with self._store.writing():
            person, ledger = known_as(self._store, annotator), self._ledger()
            if note and (given := ledger.answers[trace_id].get(person)):
                self._record(ledger, person, trace_id, "label", given.verdict, note)
            else:
                self._record(ledger, person, trace_id, "skip", None, note)
            held = queues.read_leases(self._store, self.name).get(person)
            if held and held.trace_id == trace_id:
                self.release(person)

    def progress(self, annotator: str | None = None) -> Progress:
        """How far the queue has come, and with an `annotator`, that person's own part."""
        with self._store.reading():
            ledger, closed = self._ledger(), self._closed
            spared = not_needed(self._store, self.settings, ledger)
            order = [trace_id for trace_id in ledger.orders[self.name] if trace_id not in spared]
            begun = [trace_id for trace_id in order if trace_id in ledger.seen]
            own: dict[str, Any] = {}
            if annotator is not None:
                person = known_as(self._store, annotator)
                leases = queues.read_leases(self._store, self.name)
                own = {
                    "started": person in leases,
                    "waiting": 0 if closed else len(self._waiting(ledger, person, leases, skipped=False)),
                    "skipped": 0 if closed else len(self._waiting(ledger, person, leases, skipped=True)),
                    "answered": sum(person in ledger.answers[trace_id] for trace_id in begun),
                }
        states = Counter(ledger.state(trace_id, self.settings) for trace_id in begun)
        return Progress(
            traces=len(order),
            finished=sum(ledger.is_finished(trace_id, self.settings) for trace_id in begun),
            conflicts=states["conflict"],
            adjudicated=states["adjudicated"],
            labels=dict(Counter(person for trace_id in begun for person in ledger.answers[trace_id])),
            closed=closed,
            **own,
        )

    def conflicts(self, *, adjudicated: bool = False) -> list[str]:
        """The ids of the traces where annotators differ and nobody has ruled, or those `adjudicated`."""
        with self._store.reading():
            ledger = self._ledger()
        wanted = "adjudicated" if adjudicated else "conflict"
        return [each for each in ledger.orders[self.name] if ledger.state(each, self.settings) == wanted]

    def conflict(self, trace_id: str) -> Conflict:
        """What an adjudicator sees of any trace of the queue: its text, the answers and the ruling.

        The judges' grades are withheld where the trace is in a random queue.
        """
        with self._store.reading():
            ledger = self._ledger()
            self._check_member(ledger, trace_id)
            judges = None
            if not ledger.in_random_queue(trace_id):
                raters = all_raters(self._store).values()
                by_hand = [rater.name for rater in raters if rater.kind in PEOPLE]
                grades = read_grades(self._store, trace_ids=[trace_id], details=True)
                judges = grades[~grades["rater"].isin(by_hand)].reset_index(drop=True)
            ruling = ledger.ruling(trace_id)
            answers = [Answer.of(given) for given in ledger.answers[trace_id].values()]
            return Conflict(self._trace(trace_id), answers, judges, Answer.of(ruling) if ruling else None)

    def adjudicate(
        self,
        adjudicator: str,
        trace_id: str,
        verdict: Verdict,
        *,
        reason: str = "",
        seen: Conflict | None = None,
    ) -> None:
        """Give any trace of the queue its final verdict. The latest ruling counts.

        Args:
            adjudicator: the person's name.
            trace_id: that of a conflict, or of any other trace of the queue.
            verdict: a label or a score; None is "cannot tell".
            reason: what decided it. It is needed for a verdict that no annotator gave.
            seen: what `conflict` showed. If someone else has ruled since, nothing is stored.

        Example:
            >>> seen = queue.conflict(queue.conflicts()[0])
            >>> queue.adjudicate("cy", seen.trace.trace_id, seen.answers[0].verdict, seen=seen)
        """
        verdict = checked_verdict(self.settings.scale, verdict)
        with self._store.writing():
            person, ledger = known_as(self._store, adjudicator), self._ledger()
            sides = {answer.verdict for answer in ledger.answers[trace_id].values()}
            if verdict not in sides and not (isinstance(reason, str) and reason.strip()):
                raise InputError("A verdict that no annotator gave needs a reason. Say what decided it.")
            ruling = ledger.ruling(trace_id)
            if seen and ruling and ruling.person != person and Answer.of(ruling) != seen.ruling:
                raise InputError(
                    f"{ruling.person} has meanwhile settled this trace as {in_words(ruling.verdict)}. "
                    "Read their ruling, and answer again to replace it."
                )
            self._record(ledger, person, trace_id, "adjudicate", verdict, reason)

    def __repr__(self) -> str:
        each = count(self.settings.annotators, "annotator")
        return one_line(f'Queue "{self.name}", {each} for each trace: {self.progress()}', 400)

    def _waiting(
        self, ledger: Ledger, person: str, leases: dict[str, Lease], *, skipped: bool
    ) -> Sequence[str]:
        taken = Counter(
            lease.trace_id for other, lease in self._holding(ledger, leases).items() if other != person
        )
        order, skips = ledger.orders[self.name], ledger.skips[person]
        members = set(order) - not_needed(self._store, self.settings, ledger, person)
        members -= {
            trace_id
            for trace_id in ledger.seen | taken.keys()
            if person in (answers := ledger.answers[trace_id])
            or len(answers) + taken[trace_id] >= self.settings.annotators
        }
        if skipped:
            return [trace_id for trace_id in skips if trace_id in members]
        return [trace_id for trace_id in order if trace_id in members and trace_id not in skips]

    def _task(self, ledger: Ledger, person: str, trace_id: str) -> Task:
        earlier = ledger.answers[trace_id].get(person)
        return Task(self._trace(trace_id), Answer.of(earlier) if earlier else None)

    def _trace(self, trace_id: str) -> Trace:
        (trace,) = as_traces(read_traces(self._store, trace_ids=[trace_id]))
        return replace(trace, markers=())

    def _record(
        self, ledger: Ledger, person: str, trace_id: str, step: Step, verdict: Verdict, note: str
    ) -> None:
        self._check_member(ledger, trace_id)
        label, score = (verdict, None) if isinstance(verdict, str) else (None, verdict)
        saw_judges = step == "adjudicate" and not ledger.in_random_queue(trace_id)
        note = storable(str(note or "")).strip()
        ledger.record(Annotation(self.name, trace_id, person, step, label, score, note, saw_judges))

    def _check_member(self, ledger: Ledger, trace_id: str) -> None:
        if trace_id not in ledger.orders[self.name]:
            raise InputError(
                f"{trace_id!r} is not a trace of this queue. Give the trace_id of a task or conflict."
            )
