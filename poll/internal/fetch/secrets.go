package fetch

import (
	"net/url"
	"strings"

	"github.com/waybill/waybill/internal/secretname"
)

const hidden = "HIDDEN"

// HideSecrets returns a link that can be saved and shown. A service echoes the request's
// parameters in its links, and those of source, the configured URL, may hold a key.
func HideSecrets(source, link string) string {
	return replaceSecrets(source, link, func(secret, value string) string {
		if unescaped(value) == unescaped(secret) {
			return hidden
		}
		return value
	})
}

// RestoreSecrets undoes [HideSecrets].
func RestoreSecrets(source, link string) string {
	return replaceSecrets(source, link, func(secret, value string) string {
		if value == hidden {
			return secret
		}
		return value
	})
}

func replaceSecrets(source, link string, replace func(secret, value string) string) string {
	secrets := map[string]string{}
	_, query, _ := strings.Cut(source, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); secretname.Is(name) && value != "" {
			secrets[name] = value
		}
	}
	// A link may be no more than parameters.
	start := strings.Index(link, "?") + 1
	parameters := strings.Split(link[start:], "&")
	for i, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		if secret, ok := secrets[name]; ok {
			parameters[i] = name + "=" + replace(secret, value)
		}
	}
	return link[:start] + strings.Join(parameters, "&")
}

func unescaped(value string) string {
	if plain, err := url.QueryUnescape(value); err == nil {
		return plain
	}
	return value
}
