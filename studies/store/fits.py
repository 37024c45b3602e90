"""Fitted judges and their grades, and the recipes from which graders can be made again."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from studies.store import history
from studies.store.database import Store


def add_fit(store: Store, rater: str, model: str, quality: str, grades: pd.DataFrame) -> None:
    with store.writing():
        store.execute("INSERT INTO fits VALUES (DEFAULT, ?, ?, ?)", [rater, model, quality])
        store.insert("fitted_grades", grades.assign(rater=rater))


def forget_fit(store: Store, rater: str) -> None:
    """Free the name of a fitted judge or a cascade, for a new fit."""
    with store.writing():
        for table in ("fitted_grades", "fits", "drift_baselines"):
            history.delete(store, table, "rater = ?", [rater])
        history.delete(store, "raters", "name = ?", [rater])


def has_model(store: Store, rater: str) -> bool:
    """A shared copy has the grades alone."""
    return bool(store.rows("SELECT 1 FROM fits WHERE rater = ?", [rater]))


def read_model(store: Store, rater: str) -> str | None:
    return _latest(store, "fits", "model", rater)


def read_quality(store: Store, rater: str) -> str | None:
    return _latest(store, "fits", "quality", rater)


def read_fitted_grades(store: Store, rater: str) -> pd.DataFrame:
    return store.frame("SELECT * EXCLUDE (seq, rater) FROM fitted_grades WHERE rater = ?", [rater])


def record_recipe(store: Store, rater: str, recipe: Mapping[str, Any]) -> None:
    with store.writing():
        if read_recipe(store, rater) != recipe:
            store.execute("INSERT INTO recipes VALUES (DEFAULT, ?, ?)", [rater, json.dumps(recipe)])


def read_recipe(store: Store, rater: str) -> dict[str, Any] | None:
    recipe = _latest(store, "recipes", "recipe", rater)
    return json.loads(recipe) if recipe else None


def _latest(store: Store, table: str, column: str, rater: str) -> str | None:
    rows = store.rows(f"SELECT {column} FROM {table} WHERE rater = ? ORDER BY seq DESC LIMIT 1", [rater])
    return rows[0][0] if rows else None
