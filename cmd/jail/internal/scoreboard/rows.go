package scoreboard

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/jail/jail/judge"
)

const rowsPage = 16 << 10

// Rows keeps a solution's tests until its verdict is known, in some fifteen bytes
// each, where a slice would take a hundred and twenty. The zero value is empty.
type Rows struct {
	pages [][]byte
	// Of each text only what differs from the row before is stored.
	last [3]string

	count, passed int
	slowest       int // its place
	slowestMS     float64
	excerpts      map[int][2]*judge.Excerpt // the first few, which a table shows
}

// Add appends a test. Its times are kept to the microsecond, which is all they have.
func (r *Rows) Add(t judge.TestResult) {
	if len(r.pages) == 0 || len(r.pages[len(r.pages)-1]) > rowsPage-256 {
		r.pages = append(r.pages, make([]byte, 0, rowsPage))
	}
	page := &r.pages[len(r.pages)-1]
	for i, text := range [...]string{t.Name, string(t.Verdict), t.Message} {
		same := 0
		for same < min(len(text), len(r.last[i])) && text[same] == r.last[i][same] {
			same++
		}
		*page = binary.AppendUvarint(binary.AppendUvarint(*page, uint64(same)), uint64(len(text)-same))
		*page, r.last[i] = append(*page, text[same:]...), text
	}
	for _, figure := range [...]float64{t.CPUTimeMS * 1000, t.WallTimeMS * 1000, float64(t.PeakMemoryBytes)} {
		*page = binary.AppendUvarint(*page, uint64(math.Round(figure)))
	}
	if t.Verdict == judge.Accepted {
		r.passed++
	}
	if t.CPUTimeMS > r.slowestMS {
		r.slowest, r.slowestMS = r.count, t.CPUTimeMS
	}
	if t.Expected != nil && len(r.excerpts) < maxExcerpts {
		if r.excerpts == nil {
			r.excerpts = map[int][2]*judge.Excerpt{}
		}
		r.excerpts[r.count] = [2]*judge.Excerpt{t.Expected, t.Got}
	}
	r.count++
}

// All returns the tests, with their places.
func (r *Rows) All() iter.Seq2[int, judge.TestResult] {
	return func(yield func(int, judge.TestResult) bool) {
		var texts [3]string
		place := 0
		for _, page := range r.pages {
			number := func() uint64 {
				value, size := binary.Uvarint(page)
				page = page[size:]
				return value
			}
			for ; len(page) > 0; place++ {
				for i := range texts {
					same, rest := number(), number()
					texts[i], page = texts[i][:same]+string(page[:rest]), page[rest:]
				}
				if !yield(place, judge.TestResult{
					Name: texts[0], Verdict: judge.Verdict(texts[1]), Message: texts[2],
					CPUTimeMS: float64(number()) / 1000, WallTimeMS: float64(number()) / 1000, PeakMemoryBytes: int64(number()),
					Expected: r.excerpts[place][0], Got: r.excerpts[place][1],
				}) {
					return
				}
			}
		}
	}
}
