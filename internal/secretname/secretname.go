// Package secretname knows the names under which requests and replies carry secrets.
package secretname

import (
	"regexp"
	"strings"
)

var (
	secret = regexp.MustCompile(`cookie|authorization|authentication|secret|password|token|session-?id|` +
		`(api|access|auth|subscription|functions)[-_]?key|^(key|sig|code)$`)
	paging = regexp.MustCompile(`continu|pag(e|ing)|next|skip|delta|sync|cursor|scroll|resum`)
)

// Is reports whether a header or parameter usually holds a secret.
func Is(name string) bool {
	name = strings.ToLower(name)
	return secret.MatchString(name) && !paging.MatchString(name)
}
