package e2b

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/jail/jail/nsjail"
)

const (
	sampleInterval = 5 * time.Second
	maxSamples     = int(time.Hour / sampleInterval)
)

type sample struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int       `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	MemCache      int64     `json:"memCache"` // always zero: MemUsed leaves the cache out
	DiskUsed      int64     `json:"diskUsed"`
	DiskTotal     int64     `json:"diskTotal"`

	usage nsjail.Usage
}

// measure adds a sample, unless the last is less than a second old.
func (box *sandbox) measure() {
	usage, err := box.Usage()
	if err != nil { // it has ended
		return
	}
	used, size, _ := box.DiskUsage(home) // both are zero while the sandbox is at its limit of tasks
	now := time.Now()
	box.mu.Lock()
	defer box.mu.Unlock()
	var last nsjail.Usage
	if n := len(box.samples); n > 0 {
		last = box.samples[n-1].usage
		if usage.WallTime-last.WallTime < time.Second {
			return
		}
	}
	busy := float64(usage.CPUTime-last.CPUTime) / float64(usage.WallTime-last.WallTime) / float64(box.cpuCount())
	box.samples = append(box.samples[max(len(box.samples)-maxSamples+1, 0):], sample{
		Timestamp: now.UTC(), TimestampUnix: now.Unix(), CPUCount: box.cpuCount(), CPUUsedPct: 100 * min(busy, 1),
		MemUsed: usage.Memory, MemTotal: box.template.limits.Memory, DiskUsed: used, DiskTotal: size, usage: usage,
	})
}

func (c *call) metrics() error {
	start, errStart := number(c.r.URL.Query(), "start", 0)
	end, errEnd := number(c.r.URL.Query(), "end", math.MaxInt64)
	if err := cmp.Or(errStart, errEnd, c.budget.Reserve(int64(maxSamples)<<10)); err != nil {
		return err
	}
	c.box.measure()
	c.box.mu.Lock()
	samples := append([]sample{}, c.box.samples...)
	c.box.mu.Unlock()
	return c.reply(http.StatusOK, slices.DeleteFunc(samples, func(s sample) bool { return s.TimestampUnix < start || s.TimestampUnix > end }))
}
