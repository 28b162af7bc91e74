package httpapi

import (
	"net/http"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cmd/jaild/internal/judge0"
)

var judge0Routes = []route{
	{"POST /submissions", (*exchange).createSubmission},
	{"GET /submissions/{token}", (*exchange).showSubmission},
	{"POST /submissions/batch", (*exchange).createBatch},
	{"GET /submissions/batch", (*exchange).showBatch},
	{"GET /languages", func(x *exchange) error { return x.reply(http.StatusOK, judge0.Languages(x.languages(x.ctx))) }},
	{"GET /languages/all", (*exchange).allLanguages},
	{"GET /languages/{id}", (*exchange).showLanguage},
	{"GET /statuses", func(x *exchange) error { return x.reply(http.StatusOK, judge0.Statuses) }},
	{"GET /config_info", func(x *exchange) error {
		return x.reply(http.StatusOK, judge0.ConfigInfo(x.options.Engine.Rules, x.options.Queue.Length))
	}},
	{"GET /about", func(x *exchange) error {
		const home = "https://github.com/jail/jail"
		return x.reply(http.StatusOK, map[string]string{"version": judge0.Version, "homepage": home, "source_code": home, "maintainer": "jaild " + x.options.Version})
	}},
	{"GET /version", func(x *exchange) error {
		x.send(http.StatusOK, "text/plain", []byte(judge0.Version))
		return nil
	}},
	{"GET /workers", (*exchange).workers},
	{"GET /system_info", (*exchange).systemInfo},
	{"POST /authenticate", func(x *exchange) error {
		x.send(http.StatusOK, "text/plain", nil)
		return nil
	}},
	// As in a Judge0 that has no authorisation token.
	{"POST /authorize", unauthorised},
	{"GET /submissions", unauthorised},
	{"DELETE /submissions/{token}", unauthorised},
}

func unauthorised(*exchange) error {
	return &httpError{http.StatusForbidden, "submissions can be neither listed nor deleted: they expire"}
}

type languageDetails struct {
	judge0.Language
	IsArchived bool   `json:"is_archived"`
	SourceFile string `json:"source_file,omitempty"`
}

func (x *exchange) allLanguages() error {
	all := []languageDetails{}
	for _, l := range judge0.Languages(x.languages(x.ctx)) {
		all = append(all, languageDetails{Language: l})
	}
	return x.reply(http.StatusOK, all)
}

func (x *exchange) showLanguage() error {
	id, _ := strconv.Atoi(x.r.PathValue("id"))
	l, ok := judge0.Find(judge0.Languages(x.languages(x.ctx)), id)
	if !ok {
		return &httpError{http.StatusNotFound, "there is no such language"}
	}
	return x.reply(http.StatusOK, languageDetails{Language: l, SourceFile: l.SourceFile})
}

// workers is what health checks ask for. A worker of Judge0's runs one job at a time.
func (x *exchange) workers() error {
	if !x.queue.Connected() {
		return errNoQueue
	}
	load, err := x.queue.Load(x.ctx)
	if err != nil {
		return err
	}
	if x.runsHere() { // the queue knows nothing of the requests that skip it
		load.Running = x.engine.Busy()
		load.Idle = x.engine.Concurrency() - load.Running
	}
	return x.reply(http.StatusOK, []map[string]any{{
		"queue": judge0.Version, "size": load.Waiting, "available": load.Idle + load.Running,
		"idle": load.Idle, "working": load.Running, "paused": 0, "failed": 0,
	}})
}

// systemInfo has the keys of Judge0's that tell a client nothing private.
func (x *exchange) systemInfo() error {
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return err
	}
	return x.reply(http.StatusOK, map[string]string{"Architecture": unix.ByteSliceToString(host.Machine[:]), "CPU(s)": strconv.Itoa(runtime.NumCPU())})
}
