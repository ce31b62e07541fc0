-- +goose Up

-- The cuts that were queued for each receiver of signals, by the mandate that was cut.
CREATE TABLE signals_sent (
    mandate      TEXT    NOT NULL,
    receiver     TEXT    NOT NULL,
    enforcer     TEXT    NOT NULL,
    entry        INTEGER NOT NULL,
    acknowledged BOOLEAN NOT NULL,
    PRIMARY KEY (mandate, receiver)
) WITHOUT ROWID;

-- The tokens that transmitters have sent, so that a repeat does nothing.
CREATE TABLE signals_taken (
    digest  BLOB PRIMARY KEY, -- of its issuer and its jti
    expires INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX signals_taken_by_expiry ON signals_taken (expires);
