-- +goose Up

-- The receivers of the gateways' configurations, so that any process can queue for them.
CREATE TABLE receivers (
    name      TEXT PRIMARY KEY,
    kind      TEXT    NOT NULL,
    events    TEXT    NOT NULL, -- with spaces between
    enforcer  TEXT    NOT NULL,
    process   TEXT    NOT NULL, -- the last to declare it
    declared  INTEGER NOT NULL,
    delivered INTEGER NOT NULL, -- when a message last was
    dropped   INTEGER NOT NULL  -- how many were given up
) WITHOUT ROWID;

-- A message lies here until it is delivered or given up. The ledger has what it says.
CREATE TABLE outbox (
    receiver TEXT    NOT NULL,
    entry    INTEGER NOT NULL,
    mandate  TEXT    NOT NULL,
    id       TEXT    NOT NULL,
    event    TEXT    NOT NULL,
    queued   INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    process  TEXT    NOT NULL, -- that has claimed it
    claimed  INTEGER NOT NULL, -- until when
    problem  TEXT    NOT NULL,
    PRIMARY KEY (receiver, entry, mandate)
) WITHOUT ROWID;
CREATE INDEX outbox_due ON outbox (receiver, due, entry);
