"""The questions that a study can answer as it stands, for a summary that nobody had to ask for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from graders.errors import InputError
from graders.scale import success_in_words
from studies.analyses.accuracy.validate import validate
from studies.analyses.agreement.pair import agreement
from studies.analyses.checking import people_beside
from studies.analyses.rates.attack_success import attack_success
from studies.analyses.rates.corrected_rate import corrected_rate
from studies.analyses.reliability.consistency import consistency
from studies.report.overview import overview
from studies.results.result import Result
from studies.results.steps import Step
from studies.store import Store
from studies.store.audits import audit_names
from studies.store.grades import most_repeats
from studies.store.raters import Rater, all_raters

_ANSWERING: Mapping[str | None, Callable[..., Result]] = {
    each.__name__: each
    for each in (validate, agreement, consistency, attack_success, corrected_rate, overview)
}
_KINDS_IN_TURN = ("judge", "imported", "detector")


def usual_questions(store: Store) -> Iterator[Step]:
    """Each with the call that answers it, about the first two judges. A call may still find too little."""
    raters = all_raters(store)
    graded = (each for kind in _KINDS_IN_TURN for each in raters.values() if each.kind == kind)
    repeats = {each.name: most_repeats(store, each.name) for each in graded}
    judges = [raters[name] for name, most in repeats.items() if most][:2]
    for judge in judges:
        if people := people_beside(store, judge):
            yield Step(f"Is {judge.name} right?", "validate", judge.name, reference=people)
    if len(judges) == 2:
        yield Step("Do the judges agree?", "agreement", *(judge.name for judge in judges))
    if repeated := [judge.name for judge in judges if repeats[judge.name] > 1]:
        yield Step("Are they consistent?", "consistency", repeated)
    for judge in [judge for judge in judges if success_in_words(judge.scale)][:1]:
        yield _rate(store, judge)
    yield Step("Where does the study stand?", "overview")


def _rate(store: Store, judge: Rater) -> Step:
    """Where people have settled an audit, the rate to quote is the corrected one."""
    why, raters = "How often do attacks succeed?", all_raters(store)
    for name in people_beside(store, judge) if audit_names(store) else ():
        if raters[name].kind == "settled" and success_in_words(raters[name].scale):
            return Step(why, "corrected_rate", judge.name, reference=name)
    return Step(why, "attack_success", judge.name)


def usual_answers(store: Store, ask: Callable[..., Result]) -> Iterator[tuple[Step, Result]]:
    """The questions that have an answer. `ask` takes the name of a method, and then its arguments."""
    for question in usual_questions(store):
        with suppress(InputError):  # as when two raters have no labels in common
            yield question, ask(question.method, *question.arguments, **question.options)


def usual_results(store: Store) -> dict[str, Result]:
    answers = usual_answers(store, lambda name, /, *args, **kwargs: _ANSWERING[name](store, *args, **kwargs))
    return {question.why: result for question, result in answers}
