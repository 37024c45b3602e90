import pytest


@pytest.fixture
def pick():
    """The one row of a result with this statistic and these groups. Other groups of `by` must be all."""

    def row(result, statistic, **groups):
        frame = result.to_frame()
        frame = frame[frame["statistic"] == statistic]
        for column in getattr(result, "by", ()):
            frame = frame if column in groups else frame[frame[column].isna()]
        for column, value in groups.items():
            frame = frame[frame[column] == value]
        assert len(frame) == 1, frame
        return frame.iloc[0]

    return row
