package outline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
)

// This file knows by their form the values that belong to a reply, not to its record.

// These match the parameters of links that S3, CloudFront, Google Cloud Storage and
// Azure Storage sign, and of those that are made alike.
var (
	signature = regexp.MustCompile(`(?i)^((x-amz-|x-goog-)?signature|sig|hmac|token)=`)
	expiry    = regexp.MustCompile(`(?i)^((x-amz-|x-goog-)?expires|expiry|exp|se)=`)
	signing   = regexp.MustCompile(`(?i)^(x-amz-[a-z-]+|x-goog-[a-z-]+|awsaccesskeyid|googleaccessid|key-pair-id|st|skt|ske|nonce)=`)
)

// withoutSignature returns a link that is signed until some time without its
// signature, and any other text as it is. A token that does not expire stays, since it
// may be what says where the link leads.
func withoutSignature(text string) (_ string, signed bool) {
	place, query, _ := strings.Cut(text, "?")
	isLink := strings.HasPrefix(place, "http") || strings.HasPrefix(place, "/")
	if !isLink || strings.ContainsAny(text, " \n") {
		return text, false
	}
	parameters := strings.Split(query, "&")
	if !slices.ContainsFunc(parameters, signature.MatchString) || !slices.ContainsFunc(parameters, expiry.MatchString) {
		return text, false
	}
	parameters = slices.DeleteFunc(parameters, func(p string) bool {
		return signature.MatchString(p) || expiry.MatchString(p) || signing.MatchString(p)
	})
	return place + "?" + strings.Join(parameters, "&"), true
}

// IsClock reports whether two values are times, of which the second is later by no
// more than the time that passed between their replies.
func IsClock(first, second string, passed time.Duration) bool {
	before, isTime := parseTime(first)
	after, isTimeToo := parseTime(second)
	step := after.Sub(before)
	// A time in whole seconds may gain one by being cut.
	return isTime && isTimeToo && step > 0 && step <= passed+time.Second
}

func parseTime(text string) (time.Time, bool) {
	const secondDigits, millisecondDigits = 10, 13
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && len(text) == secondDigits:
		return time.Unix(n, 0), true
	case err == nil && len(text) == millisecondDigits:
		return time.UnixMilli(n), true
	}
	t, err := datevar.Parse(text)
	return t, err == nil
}
