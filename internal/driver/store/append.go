package store

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// partSize keeps a large payload from being copied whole into the database's memory.
const partSize = 1 << 20

// partsEach is how many numbers an entry has for the parts of its payloads. One
// number as the key spares the table an index.
const partsEach = 1_000_000

// partsOf returns the range of those numbers.
func partsOf(entry int64) args { return args{entry * partsEach, (entry+1)*partsEach - 1} }

// payload is hashed by the caller's goroutine, to keep that work out of the writer.
type payload struct {
	ledger.Payload
	digest string
}

func seal(name ledger.PayloadName, data []byte) payload {
	if len(data) == 0 {
		return payload{}
	}
	p := ledger.Payload{Name: name, Data: data}
	rand.Read(p.Salt[:])
	return payload{p, p.Digest()}
}

func sealNote(text string) payload {
	return seal(ledger.Note, []byte(strings.ToValidUTF8(text, "\uFFFD")))
}

// append adds an entry to the ledger, with those payloads that are not empty,
// and returns its index.
func (t *tx) append(e ledger.Entry, payloads ...payload) int64 {
	index, encoded := t.appendUnkept(e, payloads...)
	if withdraws(&e) {
		t.exec(`INSERT INTO withdrawals (entry) VALUES ($1) ON CONFLICT DO NOTHING`, index)
		t.keep(index, encoded)
	}
	return index
}

func (t *tx) appendUnkept(e ledger.Entry, payloads ...payload) (index int64, encoded []byte) {
	e.Index, e.Time = t.tree.Size(), t.now
	if e.Kind == ledger.Intent || e.Kind == ledger.Outcome {
		t.calls++
	}
	part := e.Index * partsEach
	for _, p := range payloads {
		if len(p.Data) == 0 {
			continue
		}
		if e.Digests == nil {
			e.Digests = map[ledger.PayloadName]string{}
		}
		e.Digests[p.Name] = p.digest
		for data := range slices.Chunk(p.Data, partSize) {
			t.exec(`INSERT INTO payloads (part, name, salt, data) VALUES ($1, $2, $3, $4)`, part, string(p.Name), p.Salt[:], data)
			part++
		}
	}
	if part > (e.Index+1)*partsEach {
		t.fail(errors.New("an entry has more payloads than there is room for"))
	}
	encoded, err := e.Encode()
	t.fail(err)
	t.exec(`INSERT INTO ledger (idx, action, entry, hashes) VALUES ($1, $2, $3, $4)`,
		e.Index, null(e.Action), string(encoded), t.tree.Append(encoded))
	return e.Index, encoded
}

// RecordPolicy puts a policy into the ledger with the files that it names,
// unless it is the last one there.
func (s *Store) RecordPolicy(version string, source []byte, files map[string]string, observe bool) error {
	text, named := seal(ledger.Source, source), payload{}
	if len(files) > 0 {
		data, err := json.Marshal(files, json.Deterministic(true))
		if err != nil {
			return err
		}
		named = seal(ledger.Files, data)
	}
	return s.write(func(t *tx) error {
		var last string
		var observed bool
		if t.row(`SELECT version, observe FROM policies ORDER BY entry DESC LIMIT 1`, nil, &last, &observed); last != version || observed != observe {
			entry := t.append(ledger.Entry{Kind: ledger.Policy, Policy: version, Observe: observe}, text, named)
			t.exec(`INSERT INTO policies (entry, version, observe) VALUES ($1, $2, $3)`, entry, version, observe)
		}
		return nil
	})
}
