package mcp

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const progressInterval = 2 * time.Second

type progressKey struct{}

// showProgress makes the call's progress notifications quote the last line that m has got.
func showProgress(ctx context.Context, m *meter) {
	if shown, ok := ctx.Value(progressKey{}).(*atomic.Pointer[meter]); ok {
		shown.Store(m)
	}
}

// notifyProgress tells a client that asks for it how long its call has run, so that it need not give up.
func notifyProgress(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		call, ok := request.(*mcp.CallToolRequest)
		if !ok || call.Params == nil || call.Params.GetProgressToken() == nil {
			return next(ctx, method, request)
		}
		var shown atomic.Pointer[meter]
		var notifying sync.WaitGroup
		defer notifying.Wait() // No notification may follow the result.
		finished := make(chan struct{})
		defer close(finished)
		notifying.Go(func() {
			for start := time.Now(); ; {
				select {
				case <-finished:
					return
				case <-time.After(progressInterval):
				}
				// A client that has gone is noticed by the transport.
				_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: call.Params.GetProgressToken(), Progress: time.Since(start).Round(time.Second).Seconds(), Message: lastLine(shown.Load()),
				})
			}
		})
		return next(context.WithValue(ctx, progressKey{}, &shown), method, request)
	}
}

// lastLine prefers stdout. The meter may be nil.
func lastLine(m *meter) string {
	if m == nil {
		return ""
	}
	text := bytes.TrimSpace(m.stdout.peek())
	if len(text) == 0 {
		text = bytes.TrimSpace(m.stderr.peek())
	}
	return fmt.Sprintf("%.200s", escapeControls(text[bytes.LastIndexAny(text, "\r\n")+1:]))
}
