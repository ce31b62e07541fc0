-- +goose Up

-- The entry of an incident's latest report, or zero.
ALTER TABLE incidents ADD COLUMN report INTEGER NOT NULL DEFAULT 0;
