package outline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file knows links, times and ids by their forms and names.

// These match the parameters of links that S3, CloudFront, Google Cloud Storage and
// Azure Storage sign, and of those that are made alike.
var (
	signature = regexp.MustCompile(`(?i)^((x-amz-|x-goog-)?signature|sig|hmac)=`)
	expiry    = regexp.MustCompile(`(?i)^((x-amz-|x-goog-)?expires|expiry|exp|se)=`)
	signing   = regexp.MustCompile(`(?i)^(x-amz-[a-z-]+|x-goog-[a-z-]+|awsaccesskeyid|googleaccessid|key-pair-id|st|skt|ske|nonce)=`)
)

// withoutSignature returns a link that is signed until some time without its
// signature, and any other text as it is. A token stays, since it may be what says
// where the link leads.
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
	before, isTime := ParseTime(first, time.UTC)
	after, isTimeToo := ParseTime(second, time.UTC)
	step := after.Sub(before)
	// A time in whole seconds may gain one by being cut.
	return isTime && isTimeToo && step > 0 && step <= passed+time.Second
}

var (
	// A time may have a fraction after its seconds in each of these.
	timeLayouts = []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 Z0700", time.DateTime, "02.01.2006 15:04:05", time.RFC1123, time.RFC1123Z,
	}
	// unixTime has seconds and perhaps milliseconds, also as .NET and OData 2 write them.
	unixTime = regexp.MustCompile(`^(?:/Date\()?(\d{10})\.?(\d{3})?\d{0,3}(?:(?:[+-]\d{4})?\)/)?$`)
)

// ParseTime reads a date with a time of day, which is in zone unless it has an offset.
func ParseTime(text string, zone *time.Location) (time.Time, bool) {
	if match := unixTime.FindStringSubmatch(text); match != nil {
		seconds, _ := strconv.ParseInt(match[1], 10, 64)
		milliseconds, _ := strconv.ParseInt(match[2], 10, 64)
		return time.UnixMilli(1000*seconds + milliseconds), true
	}
	if strings.Contains(text, ":") {
		for _, layout := range timeLayouts {
			if t, err := time.ParseInLocation(layout, text, zone); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

var (
	ownID    = regexp.MustCompile(`(?i)^_?(id|uuid|guid)$`)
	someID   = regexp.MustCompile(`(?i)(id|number|num|no|nr|ref|reference)$`)
	creation = regexp.MustCompile(`(?i)creat`)
	change   = regexp.MustCompile(`(?i)modif|updat|chang`)
)

// NamesID reports whether a name is like that of an id or a document's number.
func NamesID(name string) bool { return someID.MatchString(name) }

// NamesCreation reports whether a name speaks of a record's creation.
func NamesCreation(name string) bool { return creation.MatchString(name) }

// NamesChange reports whether a name speaks of a record's last change.
func NamesChange(name string) bool { return change.MatchString(name) }

// Identity returns the id of a record without a key, or "". Other numbers will not do:
// the lines of one order share its number.
func (o Outline) Identity() string {
	for _, sum := range o.Sums {
		member := o.Members[sum.Path]
		name := member.Name[strings.LastIndexAny(member.Name, ".@")+1:]
		if member.IsOwn && member.Text != "" && !o.Ignored[sum.Path] && ownID.MatchString(name) {
			return member.Name + "=" + member.Text
		}
	}
	return ""
}
