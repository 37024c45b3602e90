-- A batch is recorded before it is sent, so that a process that dies in between cannot cause a second.
-- Its latest row says where it stands.
CREATE TABLE batches (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    batch VARCHAR NOT NULL,
    rater VARCHAR NOT NULL,
    state VARCHAR NOT NULL,  -- sending, sent or closed; written, for a file, which has no cells
    service_id VARCHAR,
    recorded_at TIMESTAMP NOT NULL DEFAULT utc_now()
);

CREATE TABLE batch_cells (
    batch VARCHAR NOT NULL,
    custom_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    temperature DOUBLE,
    repeat INTEGER NOT NULL
);

CREATE VIEW open_batches AS
SELECT batch, rater, max(service_id) AS service_id, min(recorded_at) AS recorded_at
FROM batches
GROUP BY batch, rater
HAVING arg_max(state, seq) <> 'closed';
