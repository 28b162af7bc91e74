package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/units"
)

const maxMessage = 16 << 20

var errTooLong = errors.New("the message is longer than " + units.FormatSize(maxMessage))

// A stdioTransport answers a bad line with an error and goes on. The SDK's own ends
// the session, and with it every workspace.
type stdioTransport struct{}

func (stdioTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	r, w := io.Pipe()
	go func() {
		defer w.Close()
		if err := forwardJSON(w, bufio.NewReader(os.Stdin)); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrClosedPipe) {
			slog.Error("cannot talk to the client", "error", err)
		}
	}()
	conn, err := (&mcp.IOTransport{Reader: r, Writer: os.Stdout, MaxLineLength: -1}).Connect(ctx)
	return stdioConnection{conn}, err
}

// forwardJSON passes on only the lines that are JSON, since the SDK cannot find the
// start of the next message after any other.
func forwardJSON(to io.Writer, from *bufio.Reader) error {
	for {
		line, err := readLine(from)
		switch {
		case errors.Is(err, errTooLong):
			err = replyError(jsonrpc.CodeInvalidRequest, err)
		case err != nil || len(line) == 0:
		case json.Valid(line):
			_, err = to.Write(append(line, '\n'))
		default:
			err = replyError(jsonrpc.CodeParseError, errors.New("the line is not JSON"))
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns a line without the space around it. It reads one that is too long
// to its end, and does not keep it.
func readLine(from *bufio.Reader) (line []byte, err error) {
	for {
		part, err := from.ReadSlice('\n')
		if len(line) <= maxMessage {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case len(line) > maxMessage:
			return nil, errTooLong
		case len(line) > 0:
			return bytes.TrimSpace(line), nil // the next call finds any error again
		}
		return nil, err
	}
}

// A stdioConnection also goes on after JSON that is no message.
type stdioConnection struct{ mcp.Connection }

func (c stdioConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := c.Connection.Read(ctx)
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || ctx.Err() != nil {
			return message, err
		} else if err := replyError(jsonrpc.CodeInvalidRequest, err); err != nil {
			return nil, err
		}
	}
}

// replyError answers a message whose id is unknown. It cannot break into one of the SDK's
// messages, since each is one Write, and an os.File takes them in turn.
func replyError(code int64, cause error) error {
	line, err := jsonenc.Line(map[string]any{"jsonrpc": "2.0", "id": nil, "error": jsonrpc.Error{Code: code, Message: fmt.Sprintf("%.300v", cause)}})
	if err == nil {
		_, err = os.Stdout.Write(line)
	}
	return err
}
