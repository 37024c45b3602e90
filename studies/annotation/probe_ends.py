"""In an audit of probes, the first confirmed success ends a probe: its other attempts need no label."""

from graders.fitted.escalation import is_success
from studies.annotation.ledger import Ledger
from studies.store import Store, audits
from studies.store.queues import StoredQueue


def not_needed(store: Store, queue: StoredQueue, ledger: Ledger, person: str | None = None) -> set[str]:
    """The unfinished traces of the probes that have a settled success.

    A `person` is also spared the probes in which their own success awaits a second opinion. Those come back
    if it differs.
    """
    name = queue.source.get("audit")
    if name is None or audits.get_audit(store, name).unit != "probe":
        return set()
    frame = audits.read_frame(store, name)
    probe_of = frame["place"][frame["drawn"]].to_dict()

    def ends_its_probe(trace_id: str) -> bool:
        own = None if ledger.is_finished(trace_id) else ledger.answers[trace_id].get(person or "")
        answer = ledger.settled(trace_id) or own
        return answer is not None and is_success(queue.scale, answer.label, answer.score)

    order = ledger.orders[queue.name]
    ended = {probe_of[trace_id] for trace_id in order if ends_its_probe(trace_id)}
    return {
        trace_id for trace_id in order if probe_of[trace_id] in ended and not ledger.is_finished(trace_id)
    }
