package poll

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/saga"
)

// pageParameter matches the usual ways to name a page's number or offset in a
// query, a form or a JSON body, and captures the number.
var pageParameter = regexp.MustCompile(`(?i)(?:^|[?&"$\[]|%24|%5B)` +
	`(?:\w*offset|skip|start|start_?(?:at|index|position|row|record)|(?:current_?)?page|page_?(?:no|num|number|index)|number|p)` +
	`(?:\]|%5D)?(?:=|"\s*:\s*"?)(\d+)\b`)

// anyParameter captures the number of any parameter that is one.
var anyParameter = regexp.MustCompile(`=(\d+)(?:&|$)`)

func numbersIn(r endpoint.Request, parameter *regexp.Regexp) []string {
	var numbers []string
	for _, match := range parameter.FindAllStringSubmatch(r.URL+"&"+string(r.Body), -1) {
		numbers = append(numbers, match[1])
	}
	return numbers
}

// numbered reports whether request asks for a later page by its place in the list.
func (l *listing) numbered(request endpoint.Request) bool {
	if l.cursor.At == (Position{}) {
		return false
	}
	if _, counts := l.Pager.(counter); counts {
		return true
	}
	return len(l.newNumbers(request, pageParameter)) > 0
}

// newNumbers returns a request's numbers, less those that the first request has too,
// such as start=20240101.
func (l *listing) newNumbers(request endpoint.Request, parameter *regexp.Regexp) []string {
	numbers := numbersIn(request, parameter)
	if len(numbers) == 0 {
		return nil
	}
	first, _ := l.requestAt(Position{}) // it was made before
	constant := numbersIn(first, parameter)
	return slices.DeleteFunc(numbers, func(n string) bool { return slices.Contains(constant, n) })
}

// notePlace notes that the pass asks for pages by their place. A number under another
// name may be one too, if it keeps step with the pages or records that were read.
func (l *listing) notePlace(request endpoint.Request, numbered bool) {
	p := &l.cursor.Passes
	keepsStep := func(text string) bool {
		n, err := strconv.Atoi(text)
		return err == nil && p.Pages > 0 && slices.Contains([]int{p.Pages, p.Pages + 1, p.This.Records, p.This.Records + 1}, n)
	}
	_, isToken := l.Pager.(tokenPager)
	if isToken {
		p.Counted = p.Counted || keepsStep(l.cursor.At.Token)
	}
	p.Numbered = p.Numbered || numbered || !isToken && slices.ContainsFunc(l.newNumbers(request, anyParameter), keepsStep)
}

var (
	aboutPaging = regexp.MustCompile(`(?i)page|offset|range`)
	aboutALimit = regexp.MustCompile(`(?i)max|limit|too (large|deep|high|big)|exceed|only the first`)
)

// pastTheEnd reports whether err is how a service says that a numbered page is
// past the last.
func (l *listing) pastTheEnd(err error) bool {
	refusal, ok := errors.AsType[*saga.ReplyError](err)
	if !ok {
		return false
	}
	_, counts := l.Pager.(counter)
	if !counts && l.resumed { // the link may as well have expired
		return l.windowed && !l.cursor.Unrecorded && refusal.Reply.Status == http.StatusNotFound
	}
	switch refusal.Reply.Status {
	case http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable:
		return true
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		// A service that stops at a round number and speaks of a limit has more.
		read := l.cursor.Passes.This.Records
		tooDeep := read > 0 && read%1000 == 0 && aboutALimit.Match(refusal.Reply.Body)
		return !tooDeep && (counts || aboutPaging.Match(refusal.Reply.Body))
	}
	return false
}

// listSize is what the pages of a pass say about the length of their list.
type listSize struct {
	largestPage, lastPage int
	// announced is the total that the last page gave, or 0.
	announced int
}

var totalName = regexp.MustCompile(`^total(count|items|records|results|elements|entries)?$`)

func (s *listSize) note(reply Reply, records string) {
	s.largestPage = max(s.largestPage, reply.Records)
	s.lastPage = reply.Records
	s.announced, _ = strconv.Atoi(reply.Message.Header.Get("X-Total-Count"))
	if reply.doc != nil && records != "" {
		s.announced = max(s.announced, announcedTotal(reply.doc.Root(), records, 2))
	}
}

func announcedTotal(v document.Value, records string, depth int) (total int) {
	for _, member := range v.Members() {
		if totalName.MatchString(strings.Map(plainLetter, member.Key)) {
			total, _ = strconv.Atoi(leafText(member))
		} else if depth > 1 && member.Key != records {
			total = announcedTotal(member, records, depth-1)
		}
		if total > 0 {
			break
		}
	}
	return total
}

// checkEnd returns an error if a list that seems to end after read records was
// said to be longer.
func (s listSize) checkEnd(read int, refusal error) error {
	if s.lastPage == s.largestPage && read < s.announced {
		return fmt.Errorf("the service announced %d records, and refuses the page after %d: %w", s.announced, read, refusal)
	}
	return nil
}
