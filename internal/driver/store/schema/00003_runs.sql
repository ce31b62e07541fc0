-- +goose Up

-- What a run has besides its action, whose ID it shares.
CREATE TABLE runs (
    id        TEXT PRIMARY KEY,
    mandate   TEXT    NOT NULL UNIQUE,
    entry     INTEGER NOT NULL,
    tier      INTEGER NOT NULL DEFAULT 1,
    steps     INTEGER NOT NULL DEFAULT 0,
    last_step INTEGER NOT NULL DEFAULT 0,
    performed INTEGER NOT NULL DEFAULT 0,
    problem   TEXT    NOT NULL DEFAULT ''
) WITHOUT ROWID;

-- Those that were taken up: a call has an action, and a wait an end.
CREATE TABLE directives (
    run      TEXT    NOT NULL,
    step     INTEGER NOT NULL,
    position INTEGER NOT NULL,
    action   TEXT    NOT NULL,
    until    INTEGER NOT NULL,
    PRIMARY KEY (run, step, position)
) WITHOUT ROWID;

CREATE TABLE modules (
    hash   TEXT PRIMARY KEY,
    module BLOB NOT NULL
);

CREATE TABLE standing (
    executor TEXT PRIMARY KEY,
    mandate  TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE memory (
    owner  TEXT NOT NULL, -- a mandate tree and an executor
    key    BLOB NOT NULL,
    action TEXT NOT NULL,
    value  BLOB NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX memory_by_action ON memory (action);
