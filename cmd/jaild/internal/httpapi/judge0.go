package httpapi

import (
	"net/http"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
)

func (c *requestContext) statuses() error { return c.reply(http.StatusOK, judge0.Statuses) }

func (c *requestContext) configInfo() error {
	return c.reply(http.StatusOK, judge0.ConfigInfo(c.options.Engine.Rules, c.options.Queue.Length))
}

func (c *requestContext) about() error {
	const home = "https://github.com/jail/jail"
	return c.reply(http.StatusOK, map[string]string{"version": judge0.Version, "homepage": home, "source_code": home, "maintainer": "jaild " + c.options.Version})
}

func (c *requestContext) version() error { return c.replyText(judge0.Version) }

// authenticate has nothing to do: a wrong token is refused before any handler runs.
func (c *requestContext) authenticate() error { return c.replyText("") }

// refuseAdminRoute answers as a Judge0 that has no authorisation token does.
func (*requestContext) refuseAdminRoute() error {
	return &httpError{http.StatusForbidden, "submissions cannot be listed, and can be deleted only if the operator gives --allow-submission-delete"}
}

type languageDetails struct {
	judge0.Language
	IsArchived bool   `json:"is_archived"`
	SourceFile string `json:"source_file,omitempty"`
}

// clientLanguages returns the languages as the client of Judge0's API is to see them.
func (c *requestContext) clientLanguages() (engine.Languages, error) {
	languages, err := c.languages(c.ctx)
	return judge0.ForClient(languages, c.r.Header), err
}

func (c *requestContext) judge0Languages() error {
	languages, err := c.clientLanguages()
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, judge0.Languages(languages))
}

func (c *requestContext) allLanguages() error {
	languages, err := c.clientLanguages()
	if err != nil {
		return err
	}
	all := []languageDetails{}
	for _, l := range judge0.Languages(languages) {
		all = append(all, languageDetails{Language: l})
	}
	return c.reply(http.StatusOK, all)
}

func (c *requestContext) showLanguage() error {
	languages, err := c.clientLanguages()
	if err != nil {
		return err
	}
	id, _ := strconv.Atoi(c.r.PathValue("id"))
	l, ok := judge0.Find(languages, id)
	if !ok {
		return &httpError{http.StatusNotFound, "there is no such language"}
	}
	return c.reply(http.StatusOK, languageDetails{Language: l, SourceFile: l.SourceFile})
}

// workers counts each slot as a worker, since a worker of Judge0's runs one job at a time.
func (c *requestContext) workers() error {
	if !c.queue.Connected() {
		return errNoQueue
	}
	load, err := c.queue.Load(c.ctx)
	if err != nil {
		return err
	}
	if !c.sharesQueue() { // the queue knows nothing of the requests that skip it
		load.Waiting += int(c.jobsAhead.Load())
		load.Running = c.slots.busy()
		load.Idle = c.options.Engine.Concurrency - load.Running
	}
	return c.reply(http.StatusOK, []map[string]any{{
		"queue": judge0.Version, "size": load.Waiting, "available": load.Idle + load.Running,
		"idle": load.Idle, "working": load.Running, "paused": 0, "failed": 0,
	}})
}

// systemInfo has only those of Judge0's keys that tell a client nothing private.
func (c *requestContext) systemInfo() error {
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]string{"Architecture": unix.ByteSliceToString(host.Machine[:]), "CPU(s)": strconv.Itoa(runtime.NumCPU())})
}
