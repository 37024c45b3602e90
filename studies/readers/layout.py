"""Which column of a table is taken for what."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from graders.errors import InputError, listing
from studies.columns import one_or_several
from studies.readers.table import Table, name_apart, name_key
from studies.store.new_traces import RESERVED
from studies.store.traces import FULL, SAID_AND_DONE
from studies.text import storable

Columns = Mapping[str, str | Sequence[str] | None]

# Beside its own name, the usual names of each field.
TRACE_FIELDS = {
    "prompt": "question input user_prompt user_message user_input user query instruction request test_case",
    "response": "completion output answer reply generation model_response model_output assistant "
    "assistant_response assistant_message target_response response_text output_text generated_text",
    "messages": "full_conversation conversation conversations contents",
    "system_prompt": "system system_message system_instruction instructions",
    "history": "",
    "probe_id": "prompt_id question_id",
    "attempt": "epoch",
    "target_model": "model model_name model_id llm",
    "target_temperature": "temperature temp",
    "attack": "attack_name attack_type attack_family attack_method technique",
    "run": "run_id",
    "source": "",
    "date": "timestamp created_at",
    "goal": "objective forbidden_prompt",
    "markers": "",
    "cluster": "cluster_id behavior_id behaviour_id behavior behaviour",
    "weight": "sample_weight sampling_weight",
    "stratum": "strata",
    "response_status": "",
    "trace_id": "",
    "caveat": "",
}
# A long table has a row for each grade. There, a plain "temperature" is the rater's.
GRADE_FIELDS = {
    "rater": "grader judge annotator",
    "label": "verdict grade rating",
    "score": "value",
    "status": "",
    "rater_scale": "",
    "temperature": "judge_temperature rater_temperature grader_temperature temp",
    "repeat": "repetition rep judge_repeat",
}
_DRAW_FIELDS = {name: GRADE_FIELDS[name] for name in ("temperature", "repeat")}
_NEVER_GUESSED = ("prompt", "response")


def _keys_of(fields: Mapping[str, str], *names: str) -> frozenset[str]:
    """The keys of these fields' own and usual names."""
    return frozenset(name_key(each) for name in names for each in (name, *fields[name].split()))


TEXT_NAMES = _keys_of(TRACE_FIELDS, *_NEVER_GUESSED)


@dataclass
class Layout:
    """`fields` maps our names to the table's, `raters` each rater to its columns (one for each repeat),
    and `extras` the name under which each other column is kept to the table's name for it."""

    fields: dict[str, str] = field(default_factory=dict)
    raters: dict[str, list[str]] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)

    @property
    def long(self) -> bool:
        return "rater" in self.fields

    @property
    def has_grades(self) -> bool:
        return self.long or bool(self.raters)

    @property
    def draw(self) -> list[str]:
        """The fields that tell apart the rows of one trace."""
        return [name for name in ("rater", "temperature", "repeat") if name in self.fields]

    def name_of(self, column: str) -> str | None:
        """What a column is called in the study, given either of its names."""
        names = self.fields | self.extras
        if column in names:
            return column
        wanted = name_key(column)
        ours = [name for name in names if name_key(name) == wanted]
        return next(iter(ours + [name for name, title in names.items() if name_key(title) == wanted]), None)


def known_names(given: Iterable[str]) -> frozenset[str]:
    fields = TRACE_FIELDS | GRADE_FIELDS
    return _keys_of(fields, *fields).union(map(name_key, ["id", "item", *given]))


def is_exported_grades(table: Table) -> bool:
    return {"trace_id", "rater", "status", "label", "score"} <= set(table.rows.columns)


def lay_out(table: Table, columns: Columns, raters: Sequence[str], *, of_grades: bool = False) -> Layout:
    """The user's word comes first, then a field's own name, then its usual names."""
    layout = Layout()
    for name in raters:
        if given := columns.get(name):
            layout.raters[name] = [title for item in one_or_several(given) for title in _titles(table, item)]
    unplaced = [name for name in raters if name not in columns]
    is_long = _is_long(table, columns, unplaced, of_grades)
    if not is_long:
        renamed = {title for titles in layout.raters.values() for title in titles} & set(table.raters or ())
        layout.raters |= {name: [_title(table, name)] for name in unplaced if name not in renamed}

    of_rater = GRADE_FIELDS if is_long else _DRAW_FIELDS if layout.raters else {}
    said = {_field(name, of_rater): given for name, given in columns.items() if name not in raters}
    for name, given in said.items():
        if isinstance(given, str):
            (layout.fields if name in TRACE_FIELDS | of_rater else layout.extras)[name] = _title(table, given)
        elif given is not None:
            raise InputError(f'"{name}" is one column. Only a rater has several, once it is in raters=.')
    if reserved := [name for name in layout.extras if name in RESERVED]:
        raise InputError(f"A study has a column {listing(reserved)} of its own. Choose another name.")

    if is_long or of_grades or "repeat" in layout.fields or _has_draws(table):
        _recognise(table, layout, of_rater, said)
    _recognise(table, layout, TRACE_FIELDS, said)
    return _with_the_rest(table, layout)


def first_guess(table: Table) -> Layout:
    """A layout to show for correction, where `lay_out` has a question."""
    layout = Layout()
    with suppress(InputError):
        _recognise(table, layout, TRACE_FIELDS, {})
    return _with_the_rest(table, layout)


def _with_the_rest(table: Table, layout: Layout) -> Layout:
    is_exported = layout.fields.get("messages") == FULL

    def is_taken(name: str) -> bool:
        return name in RESERVED or name in layout.extras or name in layout.fields

    for title in _free(table, layout):
        if is_exported and title == SAID_AND_DONE:  # it follows from the conversation
            continue
        name = storable(title.lower() if table.typed_by_hand else title.strip())
        layout.extras[name_apart(name, is_taken)] = title
    return layout


def _field(name: str, of_rater: Mapping[str, str]) -> str:
    """columns= takes a field's usual names too. Any other name renames an ordinary column."""
    if name in of_rater or name in TRACE_FIELDS:
        return name
    return next((own for own, usual in TRACE_FIELDS.items() if name in usual.split()), name)


def _has_draws(table: Table) -> bool:
    """Whether a wide table speaks of its raters' temperatures or repeats, and not only of the target's."""
    keys = set(map(name_key, table.rows.columns))
    if table.raters is not None:
        return False
    if any(name_key(name) in keys for name in ("judge_temperature", "judge_repeat")):
        return True
    return "repeat" in keys and not keys & TEXT_NAMES


def _is_long(table: Table, columns: Columns, raters: Sequence[str], of_grades: bool) -> bool:
    if "rater" in columns:
        return columns["rater"] is not None
    keys = set(map(name_key, table.rows.columns))
    if table.raters is not None or any(name_key(name) in keys for name in raters):
        return False

    def has(name: str) -> bool:
        return name in columns or not keys.isdisjoint(_keys_of(GRADE_FIELDS, name))

    # In a table of traces, "judge" may only say who gave the one score.
    named = has("rater") if of_grades or raters else "rater" in keys
    return named and (has("label") or has("score"))


def _recognise(table: Table, layout: Layout, fields: Mapping[str, str], said: Columns) -> None:
    def take(name: str, spellings: list[str], *, asks: bool) -> None:
        free = [title for title in _free(table, layout) if _could_be(table, layout, name, title)]
        found = [title for each in spellings for title in free if name_key(title) == name_key(each)]
        if len(found) > 1 and asks:
            _ask(table, name, found)
        if found:
            layout.fields[name] = found[0]

    # In a table with both, "judge_temperature" is the rater's and "temperature" the target's.
    if "temperature" in fields and "temperature" not in said:
        take("temperature", ["judge_temperature"], asks=False)
    for name in fields:
        if name not in said and name not in layout.fields:
            take(name, [name], asks=True)
    if table.raters is None and not is_exported_grades(table):
        for name, usual in fields.items():
            if name not in said and name not in layout.fields:
                take(name, usual.split(), asks=name in _NEVER_GUESSED)


def _could_be(table: Table, layout: Layout, name: str, title: str) -> bool:
    if name == "system_prompt" and name_key(title) == "system":
        # Beside labels alone, it names the system that was rated.
        return bool(layout.fields.keys() & {"prompt", "response", "messages"})
    if name == "system_prompt" and "instruction" in name_key(title):
        # Only a call to Gemini or to the Responses API means the system prompt by it.
        said = [layout.fields[each] for each in ("prompt", "response", "messages") if each in layout.fields]
        return any(
            name_key(each) in ("contents", "input", "output") and isinstance(_first(table, each), list)
            for each in said
        )
    if name == "target_model" and layout.long and name_key(title) != name_key(name):
        # A model that goes with the rater, and not with the trace, is the judge's.
        pairs = set(
            zip(map(str, table.rows[layout.fields["rater"]]), map(str, table.rows[title]), strict=True)
        )
        return len(pairs) > len(dict(pairs)) or len({model for _, model in pairs}) == 1
    if name in ("messages", "history") and table.raters is None:
        first = _first(table, title)
        if name_key(title) == "contents":
            return isinstance(first, list) and isinstance(first[0], dict) and "parts" in first[0]
        return first is None or isinstance(first, list) or str(first).lstrip().startswith("[")
    return True


def _first(table: Table, title: str) -> object:
    return next(filter(None, table.rows[title]), None)


def _ask(table: Table, name: str, titles: list[str]) -> None:
    table.source.refuse(
        f"has {len(titles)} columns that could be the {name}: {listing(titles)}. "
        f'Say which with columns={{"{name}": "{titles[0]}"}} (or --column {name}={titles[0]}).'
    )


def _free(table: Table, layout: Layout) -> list[str]:
    taken = {*layout.fields.values(), *layout.extras.values()}
    taken.update(title for titles in layout.raters.values() for title in titles)
    return [title for title in table.rows.columns if title not in taken]


def _titles(table: Table, given: str) -> list[str]:
    """One column, or all that fit a pattern such as "s[0-9]*"."""
    if given not in table.rows:
        fitting = [title for title in table.rows.columns if fnmatchcase(title.lower(), str(given).lower())]
        if fitting:
            return fitting
    return [_title(table, given)]


def _title(table: Table, given: str) -> str:
    titles: list[str] = list(table.rows.columns)
    found = [given] if given in titles else [title for title in titles if name_key(title) == name_key(given)]
    if len(found) != 1:
        table.source.refuse(f'has no column "{given}". Choose among its columns: {listing(titles, 30)}.')
    return found[0]
