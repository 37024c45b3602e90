-- One row for each size that an audit was drawn at or grown to.
CREATE TABLE audits (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    name VARCHAR NOT NULL,
    design VARCHAR NOT NULL,
    size INTEGER NOT NULL,
    drawn_at TIMESTAMP NOT NULL DEFAULT utc_now()
);

-- Every trace that an audit could have drawn, in its random order. The lowest places are the drawn ones.
CREATE TABLE audit_frames (
    audit VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    stratum VARCHAR NOT NULL,  -- the judge's verdict at the time of the draw
    weight DOUBLE NOT NULL,    -- the trace's weight in the sample that the audit was drawn from
    place INTEGER NOT NULL
);
