"""The chart of judges' quality against their cost."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from studies.results.charts import BLUE, Chart, blue_if


def quality_against_cost(judges: pd.DataFrame, contenders: Sequence[str], measure: str) -> Chart:
    data = judges[["rater", "cost", "value", "low", "high"]].assign(
        contender=judges["rater"].isin(contenders)
    )
    base = alt.Chart(data, width=420, height=260).encode(
        x=alt.X("cost:Q", title="dollars for 1,000 traces", scale=alt.Scale(padding=30)),
        tooltip=["rater:N", alt.Tooltip("cost:Q", format="$.2f"), alt.Tooltip("value:Q", format=".3f")],
    )
    return alt.layer(
        base.mark_rule(color=BLUE).encode(y=alt.Y("low:Q", title=f"{measure} and 95% interval"), y2="high:Q"),
        base.mark_point(color=BLUE, opacity=1, size=80).encode(y="value:Q", fill=blue_if("contender")),
        base.mark_text(align="left", dx=9, color="grey").encode(y="value:Q", text="rater:N"),
    )
