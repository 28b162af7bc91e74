package service

import (
	"net/url"
	"os"

	"example.org/sample/internal/mcp"
)

const (
	route, metric, variable       = "POST /v1/run", "jaild_jobs_total", "JAILD_TOKEN"
	done                    state = "done"
)

type state string

type common struct {
	Count int `json:"count"`
}

type request struct {
	common
	Code string `json:"code"`
}

type answer struct {
	State    state `json:"state"`
	Untagged bool
}

func word(key string) string { return key }

func view(query url.Values) map[string]any {
	return map[string]any{"token": query.Get("wait") + word("language_id") + os.Getenv("NO_COLOR")}
}

func addTool(any, mcp.Tool) {}

func init() {
	addTool(func(any, request) (a answer, err error) { return }, mcp.Tool{Name: "run_code"})
}
