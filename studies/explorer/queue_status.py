"""How far a queue has come, whom it waits for, and what its owner can do about that."""

import streamlit as st

from graders.errors import listing
from studies.analyses.checking import labelled_elsewhere
from studies.annotation.queues import all_queues, take_over
from studies.annotation.steps import Queue
from studies.annotation.wording import held_for
from studies.explorer import plain, routes
from studies.explorer.source import Source
from studies.selection.rater_ref import RaterRef
from studies.store import Store
from studies.store.audits import all_audits
from studies.store.queues import read_people
from studies.store.raters import all_raters
from studies.text import count


def usual_annotators(source: Source) -> int:
    """Two people for each trace, unless the study knows only one, who could then finish nothing."""
    return 2 if len(source.read(read_people)) > 1 else 1


def _unlabelled_audits(store: Store) -> set[str]:
    with store.reading():
        raters = all_raters(store)
        return {
            name
            for name, audit in all_audits(store).items()
            for judge in [RaterRef.parse(audit.design["rater"]).stored_among(raters)]
            if not (judge and labelled_elsewhere(store, raters[judge], name))
        }


def audit_queues(source: Source) -> list[Queue]:
    return [each for each in all_queues(source.store) if "audit" in each.settings.source]


def unfinished_audits(source: Source) -> bool:
    """Show each audit that still needs people, and say whether there is any."""
    queues = audit_queues(source)
    shown = offer_unqueued(source)
    for queue in queues:
        progress = queue.progress()
        if not progress.closed and (progress.finished < progress.traces or progress.conflicts):
            with st.container(border=True, width=900):
                plain.heading(f'The audit "{queue.settings.source["audit"]}" is under way')
                show(source, queue)
            shown = True
    return shown


def offer_unqueued(source: Source) -> bool:
    """Offer a queue for each audit that was drawn without one, and say whether there is any."""
    queued = {each.settings.source["audit"] for each in audit_queues(source)}
    for name in (unqueued := sorted(source.read(_unlabelled_audits) - queued)):
        if st.button(plain.label(f'Put the audit "{name}" before people'), type="primary"):
            source.study.queue(name, audit=name, annotators=usual_annotators(source))
            st.rerun()
    return bool(unqueued)


def show(source: Source, queue: Queue) -> None:
    with source.store.reading():
        progress, held, traces = queue.progress(), queue.held(), queue.to_frame()
        names = [each.name for each in all_queues(source.store)]
    st.progress(progress.finished / max(progress.traces, 1))
    told = [f"{progress}."]
    if short := int((traces["state"].eq("waiting") & traces["labels"].gt(0)).sum()):
        people = listing(f"{name} ({labels:,})" for name, labels in progress.labels.items())
        needed = f"A trace counts once {queue.settings.annotators} people have labelled it"
        told.append(f"{needed}, and {short:,} wait for another person. So far: {people}.")
    plain.lines(told, "lead")
    for person, _, minutes in held.itertuples(index=False):
        with st.container(horizontal=True, vertical_alignment="center"):
            plain.lines([held_for(person, minutes)], "held")
            if st.button("Release it", key=f"release {queue.name} {person}"):
                queue.release(person)
                plain.done(f"The trace that {person} held can now go to someone else.")
    with st.container(horizontal=True, vertical_alignment="center"):
        if progress.finished < progress.traces and not progress.closed:
            routes.link("Label", "label", {"queue": names.index(queue.name) + 1}, primary=True)
            routes.link("Invite someone", "people")
        if progress.conflicts:
            settling = {"settling": queue.name, **routes.CONFLICTS}
            routes.link(f"Settle {count(progress.conflicts, 'conflict')}", "settle", settling, primary=True)
        elif progress.finished == progress.traces:
            routes.link("See how right the judges are", "accuracy", {"truth": queue.settled}, primary=True)
        label = "Go on with one person for each trace"
        if short and not progress.closed and st.button(label, key=f"alone {queue.name}"):
            alone = take_over(source.store, queue, annotators=1)
            plain.done(f'The queue "{alone.name}" takes over, with the labels so far.')
