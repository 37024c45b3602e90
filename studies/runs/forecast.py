"""A dry run: the calls, tokens and cost that a plan would take."""

import pandas as pd

from graders.models.chat import CHARACTERS_PER_TOKEN, Usage
from graders.models.served import ServedModel
from studies.cells import none_if_missing
from studies.runs.planning import Plan, served
from studies.runs.report import RunReport
from studies.store.runs import mean_output_tokens
from studies.text import dollars

_TOKENS_IN_A_VERDICT = 100


def forecast(plan: Plan, notes: list[str], *, batch: bool) -> RunReport:
    calls, ceiling = 0, 0.0
    for judge, model in served(plan.graders.values()).items():
        cells = plan.cells_of([judge])
        if cells.empty:
            continue
        asked = _calls_by_trace(cells, model, batch)
        own_calls = int(asked.sum())
        read = float((asked * plan.characters(judge, asked.index)).sum()) / CHARACTERS_PER_TOKEN
        longest = model.settings.max_tokens
        each = mean_output_tokens(plan.store, judge.name) or min(_TOKENS_IN_A_VERDICT, longest)
        account = plan.accounts[judge.name]
        account.input_tokens, account.output_tokens = round(read), round(each * len(cells))
        if model.tariff:
            # Priced call by call, since some prices rise with the length of one prompt.
            usual, most = (
                Usage(round(read / own_calls), round(tokens * len(cells) / own_calls))
                for tokens in (each, longest)
            )
            account.cost = own_calls * (model.cost(usual, batch=batch) or 0.0)
            ceiling += own_calls * (model.cost(most, batch=batch) or 0.0)
        calls += own_calls
    notes = [*plan.notes, *notes]
    if calls:
        notes.append(f"Tokens are estimates, at {CHARACTERS_PER_TOKEN} characters each.")
    if any(account.cost is None for account in plan.accounts.values()):
        notes.append(
            "For an unknown cost, give the judge price=(input, output), in dollars a million tokens."
        )
    elif ceiling:
        notes.append(f"If every reply ran to max_tokens, the cost would be {dollars(ceiling)}.")
    return RunReport("grade", plan.accounts, calls, notes=tuple(notes), dry_run=True)


def _calls_by_trace(cells: pd.DataFrame, model: ServedModel, batch: bool) -> pd.Series:
    draws = cells.groupby(["temperature", "trace_id"], dropna=False, sort=False).size()
    temperatures = draws.index.get_level_values("temperature").to_series(index=draws.index)
    by_temperature = {each: model.draws_per_call(none_if_missing(each)) for each in temperatures.unique()}
    at_once = 1 if batch else temperatures.map(by_temperature)
    return (-(-draws // at_once)).groupby("trace_id", sort=False).sum()
