-- +goose Up

-- A link becomes a session when it is used, and gets another token then.
CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    token_hash BLOB    NOT NULL UNIQUE,
    name       TEXT    NOT NULL,
    role       TEXT    NOT NULL,
    started    INTEGER NOT NULL, -- zero while it is a link
    expires    INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX sessions_by_name ON sessions (name);

-- The name that each of an identity provider's people got at their first sign-in.
CREATE TABLE people (
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    name    TEXT NOT NULL UNIQUE,
    PRIMARY KEY (issuer, subject)
) WITHOUT ROWID;

-- The mandate that was last granted to each of an identity provider's agents.
CREATE TABLE subjects (
    issuer  TEXT    NOT NULL,
    subject TEXT    NOT NULL,
    mandate TEXT    NOT NULL,
    revoked INTEGER NOT NULL, -- when an earlier mandate of the subject last was
    PRIMARY KEY (issuer, subject)
) WITHOUT ROWID;
