"""Many processes that label in one study while a grading run writes to it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from graders import Flip
from studies import Study
from tests.support.build import put_traces
from tests.support.loopback import Loopback


class Outcome(NamedTuple):
    given: list  # (person, trace_id, label), as the processes report them
    recorded: list  # the same, from the queue's own record
    graded: list  # and from the rows of grades
    most_on_a_trace: int
    run_asked_for: int
    run_grades: int
    run_grades_meanwhile: int  # stored between the first label and the last


def label_together(path, people, each):
    """Each person labels `each` traces, and sends every fifth label twice, as a double click would."""
    study = Study(path)
    traces = people * each // 2 + each  # so that the last person never finds only their own
    put_traces(study._store, probe_id=[str(number) for number in range(traces)])
    queue = study.queue("crowd", sample="all", annotators=2)
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    context.set_forkserver_preload(["studies.study"])
    with Loopback(delay=0.1) as server, ProcessPoolExecutor(people, context) as pool:
        judge = Flip("openai/any", base_url=server.openai_url)
        jobs = [pool.submit(_label, path, f"person {number}", each) for number in range(people)]
        repeats = 0
        while not all(job.done() for job in jobs):
            repeats += 1
            study.grade([judge], temperatures=[1], repeats=repeats, concurrency=4, progress=False)
    rows = study._store.rows
    return Outcome(
        given=sorted(label for job in jobs for label in job.result()),
        recorded=sorted(rows("SELECT person, trace_id, label FROM annotations")),
        graded=sorted(rows("SELECT rater, trace_id, label FROM grades WHERE rater LIKE 'person %'")),
        most_on_a_trace=queue.to_frame()["labels"].max(),
        run_asked_for=traces * repeats,
        run_grades=rows("SELECT count(*) FROM grades WHERE rater = 'flip' AND status = 'ok'")[0][0],
        run_grades_meanwhile=rows(
            """
            SELECT count(*) FROM grades, (SELECT min(seq) AS first, max(seq) AS last FROM annotations)
            WHERE rater = 'flip' AND seq BETWEEN first AND last
            """
        )[0][0],
    )


def _label(path, person, each):
    queue, given = Study(path).queue("crowd"), []
    labels = queue.settings.scale.labels
    for number in range(each):
        trace_id, label = queue.next(person).trace_id, labels[number % len(labels)]
        for _ in range(2 if number % 5 == 0 else 1):
            queue.label(person, trace_id, label)
        given.append((person, trace_id, label))
    return given
