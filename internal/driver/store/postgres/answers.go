package postgres

import (
	"encoding/binary"
	"regexp"
	"strings"
)

// answers are those that one transaction has had under the head's lock. Only that
// transaction can change the tables meanwhile, so an answer holds until it writes
// to one that the question names. Nothing is kept beyond the transaction. This
// rests on the schema having no views, triggers or cascades. Heartbeats do change
// meanwhile, but an answer about those is as good a moment later.
type answers map[*prepared]map[string]rows

// maxAnswer is the most values in an answer that is kept.
const maxAnswer = 64

var (
	changes = regexp.MustCompile(`(?i)\b(INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CREATE|ALTER|DROP)\b`)
	target  = regexp.MustCompile(`^\s*(?:INSERT INTO|UPDATE|DELETE FROM)\s+([a-z_]+)\s`)
)

// writes reports whether a statement may change anything, and the one table that
// it does if that is plain.
func writes(text string) (writes bool, table string) {
	if found := target.FindStringSubmatch(text); found != nil {
		return true, found[1]
	}
	return changes.MatchString(text), ""
}

func (a answers) forget(by *prepared) {
	if !by.writes {
		return
	}
	for question := range a {
		if strings.Contains(question.SQL, by.table) { // which all do, if it is unknown
			delete(a, question)
		}
	}
}

func (a answers) keep(question *prepared, params [][]byte, found rows) {
	if question.writes || len(found.values) > maxAnswer {
		return
	}
	if a[question] == nil {
		a[question] = map[string]rows{}
	}
	a[question][join(params)] = found
}

func (a answers) recall(question *prepared, params [][]byte) (found rows, known bool) {
	if asked := a[question]; asked != nil {
		found, known = asked[join(params)]
	}
	return found, known
}

func join(params [][]byte) string {
	var key []byte
	for _, param := range params {
		if param == nil {
			key = binary.AppendVarint(key, -1)
		} else {
			key = append(binary.AppendVarint(key, int64(len(param))), param...)
		}
	}
	return string(key)
}
