-- +goose Up

-- The public halves of the keys that all nodes sign with, besides the ledger's.
CREATE TABLE signing_keys (
    purpose    TEXT PRIMARY KEY,
    public_key TEXT NOT NULL
);

-- The enforcers that have been told that a mandate is active, and have not released it.
CREATE TABLE leases (
    mandate TEXT    NOT NULL,
    holder  TEXT    NOT NULL,
    expires BIGINT  NOT NULL, -- the latest end that it was given
    lapsed  BOOLEAN NOT NULL,
    PRIMARY KEY (mandate, holder)
);
CREATE INDEX leases_by_holder ON leases (holder, mandate);

-- The enforcers that have confirmed a cut.
CREATE TABLE releases (
    mandate TEXT   NOT NULL,
    holder  TEXT   NOT NULL,
    entry   BIGINT NOT NULL,
    PRIMARY KEY (mandate, holder)
);
