package e2b

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxPage = 100

// list answers with one page of the sandboxes that match a query. A page's token is
// the start of its last sandbox, so it stays valid when that has ended.
func (c *call) list() error {
	query := c.r.URL.Query()
	matches, errFilter := filterOf(query)
	limit, errLimit := number(query, "limit", maxPage)
	after, errToken := number(query, "nextToken", 0)
	if err := cmp.Or(errFilter, errLimit, errToken); err != nil {
		return err
	}
	direction := int64(-1)
	if query.Get("order") == "asc" {
		direction = 1
	}
	boxes := slices.DeleteFunc(c.running(), func(box *sandbox) bool {
		return !matches(box) || after != 0 && direction*(box.started.UnixNano()-after) <= 0
	})
	slices.SortFunc(boxes, func(a, b *sandbox) int {
		return int(direction) * cmp.Compare(a.started.UnixNano(), b.started.UnixNano())
	})
	if size := int(min(cmp.Or(limit, maxPage), maxPage)); len(boxes) > size {
		boxes = boxes[:size]
		c.w.Header().Set("X-Next-Token", strconv.FormatInt(boxes[size-1].started.UnixNano(), 10))
		c.w.Header().Add("Access-Control-Expose-Headers", "X-Next-Token")
	}
	page := []description{}
	var size int
	for _, box := range boxes {
		page = append(page, box.describe())
		for key, value := range box.request.Metadata {
			size += len(key) + len(value)
		}
	}
	if err := c.budget.Reserve(decodedSize * int64(size)); err != nil {
		return err
	}
	return c.reply(http.StatusOK, page)
}

func filterOf(query url.Values) (matches func(*sandbox) bool, err error) {
	var since time.Time
	if query.Has("startedAfter") && since.UnmarshalText([]byte(query.Get("startedAfter"))) != nil {
		return nil, invalid("startedAfter must be a time such as 2030-01-31T12:00:00Z")
	}
	pairs, err := url.ParseQuery(query.Get("metadata"))
	metadata := map[string]string{}
	for key := range pairs {
		// The SDKs escape each key and value once more.
		name, errName := url.PathUnescape(key)
		value, errValue := url.PathUnescape(pairs.Get(key))
		metadata[name], err = value, cmp.Or(err, errName, errValue)
	}
	if err != nil {
		return nil, invalid("metadata must be a query such as user=ada&app=chat: %.100s", err)
	}
	states := strings.Join(query["state"], ",")
	wantsRunning := states == "" || strings.Contains(states, "running")
	template := query.Get("template")
	return func(box *sandbox) bool {
		for name, value := range metadata {
			if has, ok := box.request.Metadata[name]; !ok || has != value {
				return false
			}
		}
		return wantsRunning && !box.started.Before(since) && (template == "" || template == box.request.TemplateID)
	}, nil
}

// number reads a parameter that is a whole number and not negative.
func number(query url.Values, name string, byDefault int64) (int64, error) {
	if !query.Has(name) {
		return byDefault, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return 0, invalid("%s cannot be %.40q", name, query.Get(name))
	}
	return n, nil
}
