-- +goose Up

-- The key that an empty ledger is to be signed with, so that nodes which start
-- together do not each make one.
CREATE TABLE first_key (
    one        INTEGER PRIMARY KEY CHECK (one = 1),
    public_key TEXT NOT NULL
);

-- On PostgreSQL, each process that is not known to have ended.
CREATE TABLE heartbeats (
    process TEXT PRIMARY KEY,
    machine TEXT    NOT NULL, -- within which its pid means something; empty if unknown
    pid     INTEGER NOT NULL,
    seen    INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX heartbeats_by_machine ON heartbeats (machine);

-- Attempts that became uncertain because their process fell silent, until it
-- says what became of them. It may yet wake and send.
CREATE TABLE strays (
    action  TEXT    NOT NULL,
    intent  INTEGER NOT NULL,
    process TEXT    NOT NULL,
    PRIMARY KEY (action, intent)
) WITHOUT ROWID;

-- What nodes pass to each other, sealed, and kept for a minute.
CREATE TABLE letters (
    number    INTEGER PRIMARY KEY,
    recipient TEXT    NOT NULL, -- a process, or empty for all
    sent      INTEGER NOT NULL,
    sealed    BLOB    NOT NULL
);
CREATE INDEX letters_by_age ON letters (sent);
