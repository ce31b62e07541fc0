// Package schema has the store's migrations, written once for every database.
//
// They are in SQLite's spelling, and keep to what PostgreSQL can be given by a
// change of words: the types INTEGER, TEXT, BLOB and BOOLEAN, WITHOUT ROWID, and
// plain or partial indexes. A migration that has been released never changes.
package schema

import "embed"

// Migrations are goose's files, in its root.
//
//go:embed *.sql
var Migrations embed.FS
