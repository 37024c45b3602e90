"""Are they right? One judge against people's labels, or the way to get such labels."""

from studies.analyses.accuracy.validation import ERRORS
from studies.explorer import asking, plain, preferences, queue_form, queue_status, results, routes
from studies.explorer.behind import Behind
from studies.explorer.view import View, choices

_WHY_AUDIT = (
    "Only people can say whether a judge is right. An audit draws traces at random for them to label, "
    "without seeing the judge's verdicts."
)


def show(view: View) -> None:
    if not view.has.judges():
        plain.lines(["There is no judge to check yet."], "lead")
        routes.link("Grade the traces", "grade", primary=True)
        return
    plain.news()
    if asking.has_truth(view):
        with plain.problems_shown():
            _checked(view)
        queue_status.unfinished_audits(view.source)
    elif not queue_status.unfinished_audits(view.source):
        plain.lines([_WHY_AUDIT], "lead")
        queue_form.show(view, only_audit=True)
        if others := view.has.references(view.has.judges()[0]):
            routes.link("Or take another rater for the truth", "accuracy", {"truth": others[0]})


def _checked(view: View) -> None:
    with choices():
        judge = view.rater("Judge", view.has.judges(), "judge")
        truth = view.rater("Checked against", view.has.references(judge), "truth")
        routes.link("Choose a judge to ship", "ship")
        routes.link("Draw a new audit", "queues", {"team": "new", "pick": "audit"})
    result, behind = asking.validation(view, judge, truth), Behind(view, [judge, truth])

    def errors() -> None:
        if len(result.errors):
            hidden = ["response"] * preferences.blurs()
            results.table(result.tables()[ERRORS].drop(columns=hidden, errors="ignore"), ERRORS, behind)

    results.show(result, behind, after=errors, without=[ERRORS])
