package httpapi

// This file has the routes of stored problems. An upload goes to the store as it arrives.
// A job then checks it on a worker, and only then does it replace the problem.

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/jsonenc"
)

// maxUploads bounds the problems that a server receives and checks at once.
const maxUploads = 16

var errTooManyUploads = &httpError{http.StatusServiceUnavailable, fmt.Sprint(maxUploads, " problems are being uploaded already: try again")}

// A problemReport is a problem as the native API shows it. It is stored as it is sent.
type problemReport struct {
	ID         string                 `json:"id"`
	Version    string                 `json:"version"`
	UploadedAt time.Time              `json:"uploaded_at"`
	ZipBytes   int64                  `json:"zip_bytes"`
	ZipSHA256  string                 `json:"zip_sha256"`
	Settings   engine.ProblemSettings `json:"settings"`
	Limits     engine.Limits          `json:"limits"`
	Warnings   []string               `json:"warnings"`
	Tests      []string               `json:"tests"`
}

func (c *requestContext) putProblem() error {
	err := c.storeProblem()
	if err != nil && c.status == 0 {
		c.refuseUpload(err)
	}
	return err
}

func (c *requestContext) storeProblem() error {
	id := c.r.PathValue("id")
	if err := engine.CheckProblemID(id); err != nil {
		return err
	}
	settings, err := parseProblemSettings(c.r.URL.RawQuery)
	if err != nil {
		return err
	}
	languages, err := c.languages(c.ctx)
	if err != nil {
		return err
	} else if len(languages) == 0 {
		return &httpError{http.StatusServiceUnavailable, "no worker has offered a language yet, so none can check the problem"}
	}
	check, err := engine.NewProblemCheck(settings, c.options.Engine.Rules, languages)
	if err != nil {
		return err
	} else if c.r.ContentLength > c.options.MaxProblem {
		return c.errZipTooLarge()
	}
	if !c.uploads.TryAcquire(1) {
		return errTooManyUploads
	}
	defer c.uploads.Release(1)
	upload, err := c.queue.BeginUpload(c.ctx, id, c.r.ContentLength)
	if err != nil {
		return err
	}
	defer upload.Close()
	if err := upload.Receive(c.ctx, c.zipBody()); err != nil {
		return err
	} else if upload.Size == 0 {
		return badRequest("the body is empty: send a zip, as `curl -T problem.zip URL` does")
	}
	check.Zip = problemcache.Zip{Upload: upload.Name, SHA256: hex.EncodeToString(upload.Digest.Sum(nil)), Bytes: upload.Size}
	problem, report, err := c.checkProblem(id, check)
	if err != nil {
		return err
	}
	replaced, err := upload.Commit(c.ctx, problem, report)
	if err != nil {
		return err
	} else if replaced {
		return c.replyBytes(http.StatusOK, "application/json", report)
	}
	return c.replyBytes(http.StatusCreated, "application/json", report)
}

// checkProblem has a worker check an upload. It returns what is to be stored with it.
func (c *requestContext) checkProblem(id string, check *engine.ProblemCheck) (problem engine.Problem, report []byte, _ error) {
	result, err := c.awaitResult(check)
	if errors.Is(err, engine.ErrGone) || errors.Is(err, problemcache.ErrDamaged) {
		return problem, nil, &httpError{http.StatusServiceUnavailable, "the store has lost a part of the upload: try again"}
	} else if err != nil {
		return problem, nil, err
	}
	checked, err := resultAs[engine.ProblemChecked](c, result)
	if err != nil {
		return problem, nil, err
	}
	settings, err := json.Marshal(check.Settings)
	if err != nil {
		return problem, nil, err
	}
	version := sha256.Sum256(append([]byte(check.Zip.SHA256), settings...))
	problem = engine.Problem{Version: hex.EncodeToString(version[:]), Zip: check.Zip, Settings: check.Settings, ProblemFacts: checked.Facts}
	limits, err := c.options.Engine.Rules.ProblemLimits(problem, engine.Language{}, engine.Limits{})
	if err != nil {
		return problem, nil, err
	}
	report, err = jsonenc.Line(problemReport{
		ID: id, Version: problem.Version, UploadedAt: time.Now().UTC(), ZipBytes: check.Zip.Bytes, ZipSHA256: check.Zip.SHA256,
		Settings: check.Settings, Limits: limits, Warnings: checked.Warnings, Tests: checked.Tests,
	})
	return problem, report, err
}

func (c *requestContext) showProblem() error {
	for tried := ""; ; {
		problem, err := c.namedProblem()
		if err != nil {
			return err
		} else if problem.Upload == tried {
			return &httpError{http.StatusInternalServerError, "the stored problem is damaged: upload it again"}
		}
		if err := c.reserveResult(problem.ReportBytes); err != nil {
			return err
		}
		report := bytes.NewBuffer(make([]byte, 0, problem.ReportBytes))
		err = c.queue.ReadReport(c.ctx, problem, report)
		if err == nil {
			return c.replyBytes(http.StatusOK, "application/json", report.Bytes())
		} else if !errors.Is(err, queue.ErrNoProblem) {
			return err
		}
		tried = problem.Upload // It may just have been replaced.
	}
}

func (c *requestContext) deleteProblem() error {
	problem, err := c.namedProblem()
	if err != nil {
		return err
	}
	if err := c.queue.RemoveProblem(c.ctx, c.r.PathValue("id"), problem); err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]string{"id": c.r.PathValue("id")})
}

// namedProblem returns the problem that the path names.
func (c *requestContext) namedProblem() (queue.Problem, error) {
	id := c.r.PathValue("id")
	if err := engine.CheckProblemID(id); err != nil {
		return queue.Problem{}, err
	}
	return c.queue.Problem(c.ctx, id)
}
