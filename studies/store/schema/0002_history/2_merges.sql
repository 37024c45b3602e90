-- Traces that a sample or an audit from another study had no chance to draw, though their `seq` is lower.
CREATE TABLE late_traces (
    seq BIGINT NOT NULL DEFAULT nextval('row_order'),
    sample VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL
);

-- True for a second answer that a merge brought for a cell. It is kept, and never counts.
ALTER TABLE grades ADD COLUMN spare BOOLEAN;

CREATE OR REPLACE VIEW current_grades AS
SELECT grades.* EXCLUDE (spare)
FROM grades
JOIN rater_inputs USING (trace_id, rater)
WHERE coalesce(grades.input_hash = rater_inputs.input_hash, true) AND spare IS NOT TRUE
QUALIFY row_number() OVER (PARTITION BY trace_id, rater, temperature, repeat ORDER BY grades.seq DESC) = 1;
