-- Rows are only ever added; `seq` says which came last. There are no keys, since an index makes every
-- short connection several times slower. Writers check for repeats themselves, under the study's lock.
CREATE SEQUENCE row_order;

CREATE MACRO utc_now() AS make_timestamp(epoch_us(get_current_timestamp()));

CREATE TABLE traces (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    trace_id VARCHAR NOT NULL,
    probe_id VARCHAR NOT NULL,
    attempt INTEGER NOT NULL,
    prompt VARCHAR,
    response VARCHAR,
    system_prompt VARCHAR,
    history VARCHAR,                   -- earlier turns, as a JSON list of [role, content]
    response_status VARCHAR NOT NULL,  -- ok, empty, failed, or no_text for labels without text
    target_model VARCHAR,
    target_temperature DOUBLE,
    attack VARCHAR,
    run VARCHAR,
    source VARCHAR,
    date VARCHAR,
    goal VARCHAR,
    markers VARCHAR[],
    cluster VARCHAR,
    weight DOUBLE,                     -- weight and stratum of a design made elsewhere
    stratum VARCHAR,
    caveat VARCHAR,                    -- a sentence that every result resting on this row shows
    extra VARCHAR,                     -- all other columns, as a JSON object
    added_at TIMESTAMP NOT NULL DEFAULT utc_now()
);

-- NULL leaves a value as it was; an empty one clears it.
CREATE TABLE probe_revisions (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    probe_id VARCHAR NOT NULL,
    goal VARCHAR,
    markers VARCHAR[]
);

CREATE TABLE raters (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    scale VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    identity VARCHAR NOT NULL,
    reads_goal BOOLEAN NOT NULL,
    reads_markers BOOLEAN NOT NULL
);

CREATE TABLE grades (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    trace_id VARCHAR NOT NULL,
    rater VARCHAR NOT NULL,
    temperature DOUBLE,
    repeat INTEGER NOT NULL,
    status VARCHAR NOT NULL,
    label VARCHAR,
    score DOUBLE,
    answers VARCHAR,
    raw VARCHAR,
    model VARCHAR,
    provider VARCHAR,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost DOUBLE,
    seconds DOUBLE,
    input_cut BOOLEAN,
    input_hash VARCHAR,
    caveat VARCHAR,
    graded_at TIMESTAMP NOT NULL DEFAULT utc_now(),
    CHECK ((status = 'ok') = (label IS NOT NULL OR score IS NOT NULL)),
    CHECK (score IS NULL OR isfinite(score))
);

-- One row for each size that a sample was drawn at or grown to.
CREATE TABLE samples (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    name VARCHAR NOT NULL,
    design VARCHAR NOT NULL,
    size VARCHAR NOT NULL,
    drawn_at TIMESTAMP NOT NULL DEFAULT utc_now()
);

-- Every trace that a sample could have drawn. A stratum's lowest places are the drawn ones.
CREATE TABLE sample_frames (
    sample VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    stratum VARCHAR NOT NULL,
    place INTEGER NOT NULL
);

CREATE TABLE sample_strata (
    sample VARCHAR NOT NULL,
    stratum VARCHAR NOT NULL,
    population INTEGER NOT NULL,
    size INTEGER NOT NULL
);

CREATE VIEW sample_traces AS
SELECT sample, trace_id, stratum, size / population AS chance
FROM sample_frames
JOIN (SELECT sample, stratum, max(population) AS population, max(size) AS size FROM sample_strata GROUP BY ALL)
    USING (sample, stratum)
WHERE place < size;

CREATE VIEW current_traces AS
SELECT traces.* REPLACE (
    nullif(coalesce(revised.goal, traces.goal), '') AS goal,
    coalesce(revised.markers, traces.markers, []) AS markers
)
FROM traces
LEFT JOIN (
    SELECT probe_id, arg_max(goal, seq) AS goal, arg_max(markers, seq) AS markers
    FROM probe_revisions GROUP BY probe_id
) revised USING (probe_id);

-- A trace's id stands for its text, so only the goal and the markers can change under a grader.
CREATE VIEW rater_inputs AS
SELECT trace_id, name AS rater, left(md5(concat(
    trace_id,
    chr(30), CASE WHEN reads_goal THEN goal END,
    chr(30), CASE WHEN reads_markers THEN array_to_string(markers, chr(31)) END
)), 16) AS input_hash
FROM current_traces, raters;

CREATE VIEW current_grades AS
SELECT grades.*
FROM grades
JOIN rater_inputs USING (trace_id, rater)
WHERE coalesce(grades.input_hash = rater_inputs.input_hash, true)
QUALIFY grades.seq = max(grades.seq) OVER (PARTITION BY trace_id, rater, temperature, repeat);
