-- +goose Up

-- What is counted of a learned rule, as JSON: its error budget, and its monitor.
CREATE TABLE monitors (
    rule    TEXT PRIMARY KEY,
    tripped BOOLEAN NOT NULL,
    state   TEXT    NOT NULL
) WITHOUT ROWID;

-- The allows that a monitor answers for. The truth is 'good', 'bad', or not yet known.
CREATE TABLE truths (
    action TEXT    NOT NULL,
    rule   TEXT    NOT NULL,
    intent INTEGER NOT NULL,
    truth  TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (action, rule)
) WITHOUT ROWID;
