-- Times are microseconds since 1970. Columns named for an entry hold its index.

-- +goose Up

-- The one row that every write locks and signs.
CREATE TABLE head (
    one        INTEGER PRIMARY KEY CHECK (one = 1),
    size       INTEGER NOT NULL,
    peaks      BLOB    NOT NULL,
    checkpoint TEXT    NOT NULL
);
INSERT INTO head VALUES (1, 0, x'', '');

CREATE TABLE ledger (
    idx    INTEGER PRIMARY KEY,
    action TEXT,
    entry  TEXT NOT NULL,
    hashes BLOB NOT NULL
);
CREATE INDEX ledger_by_action ON ledger (action) WHERE action IS NOT NULL;

-- A large payload lies in several parts.
CREATE TABLE payloads (
    entry INTEGER NOT NULL,
    name  TEXT    NOT NULL,
    part  INTEGER NOT NULL,
    salt  BLOB    NOT NULL,
    data  BLOB    NOT NULL,
    PRIMARY KEY (entry, name, part)
);

CREATE TABLE policies (
    version TEXT PRIMARY KEY,
    entry   INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE mandates (
    id         TEXT PRIMARY KEY,
    parent     TEXT,
    token_hash BLOB    NOT NULL UNIQUE,
    mandate    TEXT    NOT NULL,
    entry      INTEGER NOT NULL,
    cut        INTEGER -- only on the mandate that was revoked, not on its subtree
) WITHOUT ROWID;
CREATE INDEX mandates_by_parent ON mandates (parent);

-- Actions that reached a reviewer or a server. A refusal is only in the ledger.
CREATE TABLE actions (
    id        TEXT PRIMARY KEY,
    mandate   TEXT NOT NULL,
    tool      TEXT NOT NULL,
    state     TEXT NOT NULL,
    code      TEXT NOT NULL DEFAULT '', -- why it was cancelled
    call      BLOB,                     -- set only while it bears on an identical call
    binding   BLOB,                     -- what an approval is for
    request   INTEGER,
    expires   INTEGER,
    process   TEXT,                     -- set only while started
    intent    INTEGER,
    intent_at INTEGER,
    outcome   INTEGER
) WITHOUT ROWID;
CREATE INDEX actions_open ON actions (call, process, request) WHERE call IS NOT NULL;

-- The newest answer of each tool about each subject, in each mandate tree.
CREATE TABLE observations (
    subject   BLOB    NOT NULL,
    root      TEXT    NOT NULL,
    tool      TEXT    NOT NULL,
    shape     TEXT    NOT NULL,
    fields    BLOB,
    problem   TEXT    NOT NULL,
    intent    INTEGER NOT NULL,
    intent_at INTEGER NOT NULL,
    PRIMARY KEY (subject, root, tool)
);

-- An observation is spent unless its look-up began after every spender ended.
CREATE TABLE spends (
    subject BLOB NOT NULL,
    action  TEXT NOT NULL,
    outcome INTEGER,
    PRIMARY KEY (subject, action)
) WITHOUT ROWID;
CREATE INDEX spends_unsettled ON spends (action) WHERE outcome IS NULL;
