-- Queues on one scale share their answers, and so have one `suffix`, which ends their raters' names.
CREATE TABLE queues (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,       -- how its traces are picked, as JSON
    caveat VARCHAR,                -- NULL where they are picked at random
    scale VARCHAR NOT NULL,
    suffix VARCHAR NOT NULL,
    definitions VARCHAR NOT NULL,
    policy VARCHAR NOT NULL,
    annotators INTEGER NOT NULL,
    lease_minutes DOUBLE NOT NULL
);

CREATE TABLE queue_traces (
    queue VARCHAR NOT NULL,
    place INTEGER NOT NULL,
    trace_id VARCHAR NOT NULL,
    reason VARCHAR NOT NULL
);

-- What people did, in order. The grades of annotators and of `settled` follow from these rows.
CREATE TABLE annotations (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    queue VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    person VARCHAR NOT NULL,
    step VARCHAR NOT NULL,         -- label, skip or adjudicate
    label VARCHAR,                 -- with neither label nor score, the person could not tell
    score DOUBLE,
    note VARCHAR NOT NULL,
    saw_judges BOOLEAN NOT NULL,
    given_at TIMESTAMP NOT NULL DEFAULT utc_now()
);

-- A person's latest row in a queue is the trace in front of them. Nobody takes their place until it expires.
CREATE TABLE leases (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    queue VARCHAR NOT NULL,
    person VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    expires DOUBLE NOT NULL        -- seconds since 1970
);

-- A person's latest row counts; one with no hash revokes their link.
CREATE TABLE invitations (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    person VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    token_hash VARCHAR,
    made_at TIMESTAMP NOT NULL DEFAULT utc_now()
);
