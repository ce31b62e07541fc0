-- +goose Up

-- The look-up gave no answer at all, so a fetch may make it again.
ALTER TABLE observations ADD COLUMN failed BOOLEAN NOT NULL DEFAULT FALSE;
