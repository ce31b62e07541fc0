-- +goose Up

-- Whether this database may start anything. It lies in the row that every write reads.
ALTER TABLE head ADD COLUMN barred          BOOLEAN NOT NULL DEFAULT FALSE; -- until a recovery
ALTER TABLE head ADD COLUMN found           INTEGER NOT NULL DEFAULT 0;     -- the ledger's size when it was barred
ALTER TABLE head ADD COLUMN lost            INTEGER NOT NULL DEFAULT 0;     -- the largest size that it is known to have had
ALTER TABLE head ADD COLUMN lost_checkpoint TEXT    NOT NULL DEFAULT '';    -- of that size
ALTER TABLE head ADD COLUMN recovered       INTEGER NOT NULL DEFAULT 0;     -- when it last was
ALTER TABLE head ADD COLUMN covered         INTEGER NOT NULL DEFAULT 0;     -- what lost was then
ALTER TABLE head ADD COLUMN moved           TEXT    NOT NULL DEFAULT '';    -- where the ledger goes on

-- The key that a rotation waits with, and the last such that each process was seen to have.
ALTER TABLE head      ADD COLUMN next_key TEXT NOT NULL DEFAULT '';
ALTER TABLE processes ADD COLUMN next_key TEXT NOT NULL DEFAULT '';

-- The entries that a rollback must not undo, of which each process keeps a copy.
CREATE TABLE withdrawals (
    entry INTEGER PRIMARY KEY
);

-- Such copies, of entries that the ledger has lost.
CREATE TABLE lost_entries (
    digest  BLOB PRIMARY KEY,
    entry   TEXT    NOT NULL,
    applied BOOLEAN NOT NULL
);
