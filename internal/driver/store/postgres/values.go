package postgres

import (
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// The numbers of PostgreSQL's own types.
const (
	typeBool, typeBytes          = 16, 17
	typeInt8, typeInt2, typeInt4 = 20, 21, 23
)

// prepared is a statement that the server has. Bytes travel as they are, and all
// other values as text.
type prepared struct {
	*pgconn.StatementDescription
	paramFormats, resultFormats []int16
	columns                     []string

	writes bool
	table  string
}

func newPrepared(description *pgconn.StatementDescription) *prepared {
	p := &prepared{StatementDescription: description}
	p.writes, p.table = writes(p.SQL)
	for _, oid := range p.ParamOIDs {
		p.paramFormats = append(p.paramFormats, format(oid))
	}
	for _, field := range p.Fields {
		p.resultFormats, p.columns = append(p.resultFormats, format(field.DataTypeOID)), append(p.columns, field.Name)
	}
	return p
}

func format(oid uint32) int16 {
	if oid == typeBytes {
		return 1
	}
	return 0
}

// paramTypes leaves all but integers to the server, which would take 32 bits for
// enough in `$1 = 0`.
func paramTypes(params []driver.NamedValue) []uint32 {
	types := make([]uint32, len(params))
	for i, param := range params {
		if _, ok := param.Value.(int64); ok {
			types[i] = typeInt8
		}
	}
	return types
}

func (p *prepared) encode(params []driver.NamedValue) ([][]byte, error) {
	if len(params) != len(p.ParamOIDs) {
		return nil, fmt.Errorf("%d values were given for %d parameters", len(params), len(p.ParamOIDs))
	}
	values := make([][]byte, len(params))
	for i, param := range params {
		switch value := param.Value.(type) {
		case nil:
			continue
		case int64:
			values[i] = strconv.AppendInt(nil, value, 10)
		case bool:
			values[i] = strconv.AppendBool(nil, value)
		case string:
			values[i] = []byte(value)
		case []byte:
			values[i] = value
		default:
			return nil, fmt.Errorf("the store has no column for a %T", value)
		}
		if values[i] == nil { // as on SQLite, only nil itself is NULL
			values[i] = []byte{}
		}
		if p.ParamOIDs[i] != typeBytes {
			values[i] = escape(values[i])
		}
	}
	return values, nil
}

func (p *prepared) decode(cells [][]byte) (found rows, err error) {
	found = rows{p.columns, make([]driver.Value, len(cells))}
	for i := 0; i < len(cells) && err == nil; i++ {
		switch cell, oid := cells[i], p.Fields[i%len(p.Fields)].DataTypeOID; {
		case cell == nil:
		case oid == typeBytes:
			found.values[i] = cell
		case oid == typeBool:
			found.values[i] = string(cell) == "t"
		case oid == typeInt8, oid == typeInt4, oid == typeInt2:
			found.values[i], err = strconv.ParseInt(string(cell), 10, 64)
		default:
			found.values[i] = unescape(string(cell))
		}
	}
	return found, err
}

// PostgreSQL refuses text with a NUL or with invalid UTF-8, and one agent's such
// text would fail the batch of all. So each such byte is stored as one of the last
// 256 code points, as are the bytes of those code points themselves. Every string
// comes back as it was, and no two become one.
const escapes = utf8.MaxRune - 0xff

func escape(text []byte) []byte {
	var escaped []byte
	copied := 0
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		if r == 0 || r >= escapes || r == utf8.RuneError && size == 1 {
			escaped, copied = append(escaped, text[copied:i]...), i+size
			for _, b := range text[i : i+size] {
				escaped = utf8.AppendRune(escaped, escapes+rune(b))
			}
		}
		i += size
	}
	if escaped == nil {
		return text
	}
	return append(escaped, text[copied:]...)
}

func unescape(text string) string {
	if !strings.Contains(text, "\xf4\x8f") { // with which each begins
		return text
	}
	var plain []byte
	for _, r := range text {
		if r >= escapes {
			plain = append(plain, byte(r-escapes))
		} else {
			plain = utf8.AppendRune(plain, r)
		}
	}
	return string(plain)
}
