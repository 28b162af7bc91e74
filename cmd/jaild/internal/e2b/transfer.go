package e2b

// This file moves the contents of files, which go as plain HTTP and not as RPCs.

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"time"
)

const maxUploadedFiles = 10_000

// withSignature is withToken for a route that also takes a signed URL. Such a URL may
// not name its sandbox, which is then the one whose token has signed it.
func withSignature(operation string, handle func(*call) error) func(*call) error {
	return func(c *call) error {
		query := c.r.URL.Query()
		if !query.Has("signature") {
			return withToken(handle)(c)
		}
		expiry, err := number(query, "signature_expiration", 0)
		if err != nil {
			return err
		}
		for _, box := range c.running() {
			signed := []string{query.Get("path"), operation, query.Get("username"), box.accessToken}
			sum := sha256.Sum256([]byte(strings.Join(append(signed, query["signature_expiration"]...), ":")))
			if !sameSecret(query.Get("signature"), "v1_"+base64.RawStdEncoding.EncodeToString(sum[:])) {
				continue
			} else if query.Has("signature_expiration") && expiry < time.Now().Unix() {
				return errorf(http.StatusUnauthorized, "signature is already expired")
			}
			return c.serveUser(box, handle)
		}
		return errorf(http.StatusUnauthorized, "the signature is not that of a running sandbox")
	}
}

func (c *call) download() error {
	name := absolute(c.r.URL.Query().Get("path"))
	file, err := c.box.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// An open file keeps its whole mount in memory, so it may not outlive the sandbox.
	defer context.AfterFunc(c.ctx, func() { file.Close() })()
	header := c.w.Header()
	header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream"))
	header.Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": path.Base(name)}))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox") // a page among the files gets none of this origin's rights
	header.Set("Cache-Control", "no-store")
	http.ServeContent(c.w, c.r, "", time.Time{}, file)
	return nil
}

type writtenFile struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Type string `json:"type"`
}

// upload writes one file that is the body, or those of a form.
func (c *call) upload() error {
	for name := range c.r.Header {
		if strings.HasPrefix(name, "X-Metadata-") {
			return unsupported("metadata on files")
		}
	}
	body, err := c.uploadBody()
	if err != nil {
		return err
	}
	written := []writtenFile{}
	write := func(name string, content io.Reader) error {
		if name == "" {
			return invalid("a file needs a path")
		} else if len(written) == maxUploadedFiles {
			return invalid("one request writes at most %d files", maxUploadedFiles)
		}
		name = absolute(name)
		if err := c.budget.Reserve(entrySize(name)); err != nil {
			return err
		} else if err := c.box.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		written = append(written, writtenFile{path.Base(name), name, "file"})
		return c.store(name, uploadReader{content})
	}
	name := c.r.URL.Query().Get("path")
	if kind, parameters, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		err = writeForm(multipart.NewReader(body, parameters["boundary"]), name, write)
	} else {
		err = write(name, body)
	}
	if err != nil {
		// A client that is still sending would get a broken connection in place of the error.
		_, _ = io.Copy(io.Discard, body)
		return err
	}
	return c.reply(http.StatusOK, written)
}

// store writes to the file itself, as watchers expect. An upload of unknown size may yet be
// refused as too large, so it is received whole before it overwrites anything.
func (c *call) store(name string, content io.Reader) error {
	if c.r.ContentLength >= 0 && c.r.Header.Get("Content-Encoding") != "gzip" {
		return c.box.WriteFile(name, content, 0o644)
	} else if _, err := c.box.Stat(name); err != nil {
		return c.box.WriteFile(name, content, 0o644)
	}
	draft := "/tmp/.jail-upload-" + rand.Text()
	defer func() { _ = c.box.RemoveAll(draft) }() // It may not have been made.
	if err := c.box.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	received, err := c.box.Open(draft)
	if err != nil {
		return err
	}
	defer received.Close()
	return c.box.WriteFile(name, received, 0o644)
}

func (c *call) uploadBody() (io.Reader, error) {
	body, err := c.pacedBody()
	switch encoding := c.r.Header.Get("Content-Encoding"); {
	case err != nil || encoding == "" || encoding == "identity":
		return body, err
	case encoding != "gzip":
		return nil, invalid("Content-Encoding is gzip or nothing, not %.40q", encoding)
	}
	plain, err := gzip.NewReader(body)
	if err != nil {
		return nil, uploadError(err)
	}
	return http.MaxBytesReader(nil, plain, c.options.MaxBody), nil
}

// writeForm writes each file to its own name, or to name if that is not empty.
func writeForm(form *multipart.Reader, name string, write func(string, io.Reader) error) error {
	for {
		part, err := form.NextRawPart()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return uploadError(err)
		} else if part.FormName() != "file" {
			continue
		}
		// Part.FileName would drop the directories.
		_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := write(cmp.Or(name, parameters["filename"]), part); err != nil {
			return err
		}
	}
}

// An uploadReader marks the errors of reading as the client's.
type uploadReader struct{ from io.Reader }

func (r uploadReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && err != io.EOF {
		err = uploadError(err)
	}
	return n, err
}

func uploadError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	return invalid("the upload is cut short or damaged: %.200s", err)
}
