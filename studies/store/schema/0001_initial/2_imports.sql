-- Files of labels with neither text nor key, so that one is known again when it comes back or has grown.
CREATE TABLE label_files (
    origin VARCHAR NOT NULL,   -- shared by all versions of one file
    row_count BIGINT NOT NULL,
    content VARCHAR NOT NULL   -- a hash of its rows, in any order
);
