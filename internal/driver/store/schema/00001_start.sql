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

-- A large payload lies in several parts. An entry's are numbered from its index times a million.
CREATE TABLE payloads (
    part INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    salt BLOB NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE policies (
    entry   INTEGER PRIMARY KEY,
    version TEXT    NOT NULL,
    observe BOOLEAN NOT NULL
);

CREATE TABLE pins (
    tool    TEXT PRIMARY KEY,
    pinned  TEXT    NOT NULL,
    changed TEXT    NOT NULL, -- empty while its server says the same
    since   INTEGER NOT NULL
);

CREATE TABLE mandates (
    id         TEXT PRIMARY KEY,
    parent     TEXT,
    token_hash BLOB    NOT NULL UNIQUE,
    mandate    TEXT    NOT NULL,
    entry      INTEGER NOT NULL,
    cut        INTEGER,                        -- only on the mandate that was revoked, not on its subtree
    cleared    BOOLEAN NOT NULL DEFAULT FALSE, -- the work that waited at the cut has been cancelled
    frozen     BOOLEAN NOT NULL DEFAULT FALSE,
    queued     INTEGER NOT NULL DEFAULT 0      -- on a root: its tree's open proposals
) WITHOUT ROWID;
CREATE INDEX mandates_by_parent ON mandates (parent, entry);
CREATE INDEX mandates_uncleared ON mandates (cut) WHERE cut IS NOT NULL AND NOT cleared;

CREATE TABLE frozen_servers (
    server TEXT PRIMARY KEY -- empty for all
) WITHOUT ROWID;

-- A charge is kept apart from its budget's total only while it can still lapse
-- or be refunded. Amounts are exact fractions.
CREATE TABLE budgets (
    mandate TEXT    NOT NULL,
    budget  INTEGER NOT NULL,
    used    TEXT    NOT NULL,
    PRIMARY KEY (mandate, budget)
) WITHOUT ROWID;

CREATE TABLE charges (
    intent  INTEGER NOT NULL,
    mandate TEXT    NOT NULL,
    budget  INTEGER NOT NULL,
    amount  TEXT    NOT NULL,
    lapses  INTEGER,
    PRIMARY KEY (intent, mandate, budget)
) WITHOUT ROWID;
CREATE INDEX charges_lapsing ON charges (mandate, budget, lapses) WHERE lapses IS NOT NULL;

-- Actions that were queued, reviewed or sent; the refusal of a direct call is
-- only in the ledger. The store's row type says what the columns mean. Zero is none.
CREATE TABLE actions (
    id         TEXT PRIMARY KEY,
    mandate    TEXT    NOT NULL,
    tool       TEXT    NOT NULL,
    state      TEXT    NOT NULL,
    code       TEXT    NOT NULL,
    call       BLOB,
    expires    INTEGER NOT NULL,
    due        INTEGER NOT NULL,
    attempts   INTEGER NOT NULL,
    successor  TEXT    NOT NULL,
    proposal   INTEGER NOT NULL,
    not_before INTEGER NOT NULL,
    deadline   INTEGER NOT NULL,
    tries      INTEGER NOT NULL,
    request    INTEGER NOT NULL,
    binding    BLOB,
    process    TEXT    NOT NULL,
    intent     INTEGER NOT NULL,
    intent_at  INTEGER NOT NULL,
    send_key   TEXT    NOT NULL,
    task       TEXT    NOT NULL,
    doubts     INTEGER NOT NULL,
    probes     INTEGER NOT NULL,
    flags      INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX actions_open ON actions (expires, process, mandate) WHERE call IS NOT NULL;
CREATE INDEX actions_due ON actions (due) WHERE due <> 0;
-- Without queued work that waits in no doubt, which may be long and bears on no other call.
CREATE INDEX actions_by_call ON actions (call, process, request, doubts, state)
    WHERE call IS NOT NULL AND (proposal = 0 OR doubts > 0 OR state NOT IN ('queued', 'pending', 'approved'));

CREATE TABLE idempotency_keys (
    mandate     TEXT NOT NULL,
    key         BLOB NOT NULL,
    action      TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    PRIMARY KEY (mandate, key)
) WITHOUT ROWID;
CREATE INDEX idempotency_keys_by_action ON idempotency_keys (action);

CREATE TABLE offers (
    id        TEXT PRIMARY KEY,
    source    TEXT    NOT NULL,
    successor TEXT    NOT NULL,
    actions   TEXT    NOT NULL,
    accepted  BOOLEAN NOT NULL DEFAULT FALSE
) WITHOUT ROWID;

CREATE TABLE incidents (
    mandate TEXT PRIMARY KEY,
    id      TEXT    NOT NULL,
    entry   INTEGER NOT NULL -- of the latest request to stop
) WITHOUT ROWID;
CREATE INDEX incidents_by_entry ON incidents (entry);

CREATE TABLE operators (
    name       TEXT PRIMARY KEY,
    role       TEXT    NOT NULL,
    token_hash BLOB    NOT NULL UNIQUE,
    added      INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE processes (
    id       TEXT PRIMARY KEY,
    host     TEXT    NOT NULL,
    pid      INTEGER NOT NULL,
    started  INTEGER NOT NULL,
    enforced INTEGER NOT NULL
) WITHOUT ROWID;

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
CREATE INDEX observations_by_intent ON observations (intent);

-- An observation is spent unless its look-up began after every spender ended.
CREATE TABLE spends (
    subject BLOB    NOT NULL,
    intent  INTEGER NOT NULL,
    action  TEXT    NOT NULL,
    outcome INTEGER,
    doubted BLOB, -- the spender's call, while its outcome is uncertain
    PRIMARY KEY (subject, intent)
) WITHOUT ROWID;
CREATE INDEX spends_by_action ON spends (action);
