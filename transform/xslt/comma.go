package xslt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// BizTalk's functoids drop a number's commas in every culture, so that 12,50 is 1250.
// This file stops a run where a decimal comma may have been meant.

var (
	decimalComma = regexp.MustCompile(`^[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+$`)
	oneThousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
)

// groupsByComma reports whether a culture that [orderOf] accepts writes a thousand as 1,000.
func groupsByComma(culture string) bool {
	if culture == "" {
		return false
	}
	tag := language.Make(culture)
	base, _ := tag.Base()
	region, _ := tag.Region()
	return slices.Contains(strings.Fields("cy en ga he hi ms mt th"), base.String()) || region.String() == "MX"
}

// withDecimalPoint returns the other reading of s, if it can have a decimal comma.
func (r *run) withDecimalPoint(s string) (other string, ok bool) {
	if !strings.Contains(s, ",") {
		return "", false
	}
	s = strings.TrimSpace(s)
	if !decimalComma.MatchString(s) || r.sheet.groupsByComma && oneThousands.MatchString(s) {
		return "", false
	}
	return strings.Replace(strings.ReplaceAll(s, ".", ""), ",", ".", 1), true
}

func twoReadings(number, withPoint string) error {
	advice := "write it with a decimal point, as by translate(), or without the comma"
	if oneThousands.MatchString(strings.TrimSpace(number)) {
		advice += ", or set Options.Culture to one such as en-US"
	}
	return saga.Permanent(fmt.Errorf("the number %.40q can mean %.40s, but BizTalk does not read it so: %s", number, withPoint, advice))
}

// unambiguous makes f fail where a decimal comma would change its result. f must have no effects.
func unambiguous(f function) function {
	return function{f.minArgs, f.maxArgs, func(r *run, args []string) (xpath.Item, error) {
		result, err := f.call(r, args)
		if err != nil {
			return nil, err
		}
		var doubt error
		others := slices.Clone(args)
		for i, arg := range args {
			if other, ok := r.withDecimalPoint(arg); ok {
				others[i] = other
				doubt = twoReadings(arg, other)
			}
		}
		if doubt == nil {
			return result, nil
		}
		if other, err := f.call(r, others); err != nil || other != result {
			return nil, doubt
		}
		return result, nil
	}}
}
