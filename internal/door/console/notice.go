package console

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// notice says how a form went, once, on the page that follows it.
type notice struct{ Tone, Text string }

const noticeCookie = "notice"

// finish ends a form by going to a path. There it says done, or why the API refused.
func (v *visit) finish(path string, err error, done string) error {
	text := "good " + done
	if why, refused := refusal(err); refused {
		text = "bad " + why
	} else if err != nil {
		return err
	}
	value := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%.600s", text)) // a cookie holds 4 KiB
	v.setCookie(noticeCookie, value+"."+v.seal(sealNotice, value), time.Time{})
	return v.redirect(path)
}

// takeNotice returns nil if there is none.
func (v *visit) takeNotice() *notice {
	value, seal, _ := strings.Cut(v.readCookie(noticeCookie), ".")
	if v.live() || !v.sealed(sealNotice, value, seal) {
		return nil
	}
	v.clearCookie(noticeCookie)
	text, _ := base64.RawURLEncoding.DecodeString(value) // it is sealed, and so our own
	tone, words, _ := strings.Cut(string(text), " ")
	return &notice{tone, words}
}

// sentence gives one of our messages a capital and a full stop, unless it starts with a name.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.TrimFunc(first, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsLetter(r) }) == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if text != "" && !strings.HasSuffix(text, ".") {
		text += "."
	}
	return text
}
