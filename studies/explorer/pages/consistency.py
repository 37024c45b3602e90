"""Are they consistent? How well a rater agrees with itself."""

from studies.analyses.reliability.consistency_result import Consistency
from studies.explorer import address, plain, results, retesting, routes
from studies.explorer.behind import Behind
from studies.explorer.browser import Listing, browse
from studies.explorer.view import View, choices

_PARTS = {
    "repeats": "Asked again",
    "wavering": "Where it wavers",
    "noise": "Sources of noise",
    "wording": "Reworded",
}


def show(view: View) -> None:
    part = address.tabs(_PARTS, "steady")
    if part == "wording":
        retesting.wording(view)
        return
    if not view.has.repeated:
        plain.lines(["No judge has graded a trace more than once."], "lead")
        routes.link("Ask each judge three times", "grade", {"repeats": 3}, primary=True)
        return
    with choices():
        raters = view.raters("Raters", view.has.repeated, "repeated", view.has.repeated[:1])
    if not raters:
        return
    if part == "noise":
        plain.lines([f"This part takes one rater at a time, and shows {raters[0]}."] * (len(raters) > 1))
        results.show(view.analyse("variance", raters[0]), Behind(view, raters[:1]))
        return
    result: Consistency = view.analyse("consistency", raters)
    if part == "repeats":
        results.show(result, Behind(view, raters, traces=result.per_trace["trace_id"].unique().tolist))
        return
    unsteady = result.per_trace[result.per_trace["unsteadiness"] > 0]
    worst = unsteady.sort_values("unsteadiness", ascending=False, kind="stable").drop_duplicates("trace_id")
    beside = worst.set_index("trace_id")[["rater", "unsteadiness"]]
    browse(view.source, Listing("Where the repeats differ most", beside.index.tolist(), beside))
