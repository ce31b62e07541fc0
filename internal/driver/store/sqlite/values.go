package sqlite

import (
	"database/sql/driver"
	"fmt"
	"reflect"

	"github.com/ncruces/go-sqlite3"
)

func bind(stmt *sqlite3.Stmt, place int, value any) error {
	switch value := value.(type) {
	case nil:
		return stmt.BindNull(place)
	case string:
		return stmt.BindText(place, value)
	case []byte:
		return stmt.BindBlob(place, value)
	case int64:
		return stmt.BindInt64(place, value)
	case int:
		return stmt.BindInt(place, value)
	case bool:
		return stmt.BindBool(place, value)
	}
	plain, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil || reflect.TypeOf(plain) == reflect.TypeOf(value) {
		return fmt.Errorf("the schema has no place for a %T", value)
	}
	return bind(stmt, place, plain)
}

// scan refuses a value of another type, which SQLite would make a zero of.
func scan(stmt *sqlite3.Stmt, column int, into any) error {
	to, stored := reflect.ValueOf(into).Elem(), stmt.ColumnType(column)
	isBytes := to.Kind() == reflect.Slice && to.Type().Elem().Kind() == reflect.Uint8
	switch stored {
	case sqlite3.NULL:
		if isBytes || to.Kind() == reflect.Pointer {
			to.SetZero()
			return nil
		}
	case sqlite3.INTEGER:
		if setInteger(to, stmt.ColumnInt64(column)) {
			return nil
		}
	case sqlite3.TEXT, sqlite3.BLOB:
		if isBytes {
			to.SetBytes(stmt.ColumnBlob(column, []byte{}))
			return nil
		} else if to.Kind() == reflect.String {
			to.SetString(string(stmt.ColumnRawBlob(column)))
			return nil
		}
	case sqlite3.FLOAT:
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		return scan(stmt, column, to.Interface())
	}
	return fmt.Errorf("this %s cannot be read as a %s", stored, to.Type())
}

func setInteger(to reflect.Value, n int64) bool {
	switch {
	case to.CanInt() && !to.OverflowInt(n):
		to.SetInt(n)
	case to.CanUint() && n >= 0 && !to.OverflowUint(uint64(n)):
		to.SetUint(uint64(n))
	case to.Kind() == reflect.Bool && (n == 0 || n == 1):
		to.SetBool(n == 1)
	default:
		return false
	}
	return true
}
