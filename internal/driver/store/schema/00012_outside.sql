-- +goose Up

-- The actions that someone else was allowed to perform, until one is both reported
-- and out of doubt. They are not in actions_open, which every sweep reads.
CREATE TABLE outside (
    action   TEXT PRIMARY KEY,
    mandate  TEXT    NOT NULL,
    intent   INTEGER NOT NULL,
    allowed  INTEGER NOT NULL, -- the time of that
    door     TEXT    NOT NULL,
    asker    TEXT    NOT NULL, -- who may report; empty once it has
    ref      TEXT    NOT NULL, -- a digest of the asker's own name for it, or empty
    in_doubt BOOLEAN NOT NULL
);
CREATE INDEX outside_by_ref ON outside (ref, intent) WHERE ref <> '';
CREATE INDEX outside_in_doubt ON outside (action, mandate) WHERE in_doubt;
CREATE INDEX outside_by_mandate ON outside (mandate, allowed) WHERE in_doubt;
