package httpapi

import (
	"encoding/json"

	"github.com/jail/jail/cmd/jaild/internal/engine"
)

// A valueCount is how many values a piece of JSON holds.
type valueCount int64

func (n *valueCount) UnmarshalJSON(data []byte) error {
	*n = valueCount(countValues(data))
	return nil
}

// contextValues returns how many of a body's values are in a plugin's context. That
// is passed on as text, so its values take no memory of their own here.
func contextValues(body []byte, into any) int64 {
	var job struct{ Call struct{ Context valueCount } }
	// The errors are ignored, since decoding the body reports them.
	switch into.(type) {
	case *engine.Call:
		_ = json.Unmarshal(body, &job.Call)
	case *jobRequest:
		_ = json.Unmarshal(body, &job)
	}
	return int64(job.Call.Context)
}
