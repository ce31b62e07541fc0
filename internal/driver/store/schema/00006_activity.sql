-- +goose Up

-- The index of activity. It is folded from the ledger's entries in batches, and no
-- call writes to it. Deleting the row of activity_cursor has it made afresh.
CREATE TABLE activity_cursor (
    one    INTEGER PRIMARY KEY CHECK (one = 1),
    folded INTEGER NOT NULL -- how many entries
);

-- A bit for each entry of a block, set if an action began there of which the term is true.
CREATE TABLE activity_marks (
    term  BLOB    NOT NULL, -- its hash
    block INTEGER NOT NULL,
    marks BLOB    NOT NULL,
    PRIMARY KEY (term, block)
) WITHOUT ROWID;

CREATE TABLE activity_tallies (
    step    INTEGER NOT NULL, -- its length, in seconds
    began   INTEGER NOT NULL,
    class   TEXT    NOT NULL, -- as JSON
    actions INTEGER NOT NULL,
    waited  INTEGER NOT NULL, -- in milliseconds
    PRIMARY KEY (step, began, class)
) WITHOUT ROWID;

-- Only of actions with so many entries that reading them all would be slow.
CREATE TABLE activity_trails (
    action TEXT PRIMARY KEY,
    trail  TEXT NOT NULL
) WITHOUT ROWID;

-- So that the inbox and its count never read the queue.
CREATE INDEX actions_under_review ON actions (state, expires) WHERE state IN ('pending', 'approved');
