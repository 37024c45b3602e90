"""A chart as a file: as it is on a screen, or laid out for a printed column."""

import re
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import vl_convert

from graders.errors import InputError
from graders.files import written_whole
from studies.results.charts import Chart
from studies.text import printable

Spec = dict[str, Any]

COLUMN_INCHES = 3.3
_POINTS_AN_INCH, _PRINT_DPI, _FONT_POINTS, _NARROWEST_PLOT = 72, 300, 7, 70
_CHILDREN = ("layer", "vconcat", "concat", "spec")
# Its lightness rises evenly, so colours that differ do so in grey and to colour-blind eyes too.
_GREY_SAFE = {"name": "viridis", "extent": [0, 0.9]}
_SECOND_CUE = {"line": "strokeDash", "point": "shape"}
# Vega looks values up in JavaScript objects, which all have these keys.
_IN_EVERY_OBJECT = re.compile(r"constructor|toString|toLocaleString|valueOf|hasOwnProperty|__\w+__")
_LINE_END = re.compile("[\u2028\u2029]")  # which its expressions cannot hold
_WRAPPED = r"split(trim(replace(datum.label, regexp('(.{1,24})(\\s+|$)', 'g'), '$1\n')), '\n')"


def as_svg(spec: Spec) -> str:
    """No chart may fetch anything."""
    # Vega-Lite puts titles into the code that describes each mark, where a backslash breaks it.
    config = spec.get("config", {}) | {"aria": False}
    return vl_convert.vegalite_to_svg(_spelled_out(spec | {"config": config}), allowed_base_urls=[])


def _spelled_out(part: Any) -> Any:
    """vl-convert aborts the whole process at a character that XML lacks."""
    if isinstance(part, dict):
        return {key: _spelled_out(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return list(map(_spelled_out, part))
    if not isinstance(part, str):
        return part
    return f"{part} " if _IN_EVERY_OBJECT.fullmatch(part) else _LINE_END.sub("\n", printable(part))


def save_chart(chart: Chart, path: Path, inches: float | None) -> None:
    kind, spec = path.suffix.lower(), chart.to_dict()
    if inches is not None and not 2 <= inches <= 20:
        raise InputError(f"width= is in inches, from 2 to 20, such as {COLUMN_INCHES}; got {inches!r}.")
    in_print = kind == ".pdf" or inches is not None
    svg = _for_print(spec, (inches or COLUMN_INCHES) * _POINTS_AN_INCH) if in_print else as_svg(spec)
    if kind == ".png":
        content = vl_convert.svg_to_png(svg, ppi=_PRINT_DPI if in_print else 2 * _POINTS_AN_INCH)
    else:
        content = vl_convert.svg_to_pdf(svg) if kind == ".pdf" else svg.encode()
    with written_whole(path) as draft:
        draft.write_bytes(content)


def _for_print(spec: Spec, points: float) -> str:
    """Vega-Lite cannot fit a chart with panels to a width, so it is drawn, measured and drawn again."""
    spec = deepcopy(spec)
    fonts = {"labelFontSize": _FONT_POINTS, "titleFontSize": _FONT_POINTS, "titleLimit": points}
    spec["config"] = {
        **spec.get("config", {}),
        "axis": fonts,
        "axisYDiscrete": {"labelExpr": _WRAPPED},
        "header": {**fonts, "labelLimit": points},
        "legend": {**fonts, "orient": "bottom", "direction": "vertical", "symbolSize": 40},
        "text": {"fontSize": _FONT_POINTS},
        "title": {"fontSize": _FONT_POINTS + 1, "limit": points},
    }
    views = list(_stacked_views(spec))
    for view in views:
        _make_grey_safe(view)
    plot = points / 2
    for _ in range(3):
        for view in views:
            if "width" in view or (view is spec and "encoding" in view):
                view["width"] = plot
        svg = as_svg(spec)
        excess = float(re.findall(r'width="([\d.]+)"', svg[:400])[0]) - points
        if -2 < excess <= 0:
            break
        plot = max(plot - excess - 1, _NARROWEST_PLOT)
    return svg


def _stacked_views(view: Spec) -> Iterator[Spec]:
    """Every view, once those that stood side by side stand one above the other."""
    if "hconcat" in view:
        view["vconcat"] = view.pop("hconcat")
    for holder in (view.get("facet", {}), view.get("encoding", {})):
        if "column" in holder and "row" not in holder:
            holder["row"] = holder.pop("column")
    if "columns" in view:
        view["columns"] = 1
    yield view
    for key in _CHILDREN:
        for child in [view[key]] if isinstance(view.get(key), dict) else view.get(key, []):
            yield from _stacked_views(child)


def _make_grey_safe(view: Spec) -> None:
    encoding = view.get("encoding", {})
    colour = encoding.get("color", {})
    if colour.get("type") not in ("nominal", "ordinal"):
        return
    scale = {key: value for key, value in colour.get("scale", {}).items() if key == "domain"}
    colour["scale"] = {**scale, "scheme": _GREY_SAFE}
    mark = view.get("mark", {})
    if cue := _SECOND_CUE.get(mark if isinstance(mark, str) else mark.get("type")):
        encoding.setdefault(cue, {**colour, "scale": scale})
