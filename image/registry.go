package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// maxSilence is how long a registry may send nothing.
const maxSilence = time.Minute

func fromRegistry(ctx context.Context, text string, plainHTTP bool) (*source, error) {
	var nameOptions []name.Option
	if plainHTTP {
		nameOptions = append(nameOptions, name.Insecure)
	}
	ref, err := name.ParseReference(text, nameOptions...)
	if err != nil {
		return nil, err
	}
	credentials, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context())
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials: %w", err)
	}
	puller, err := remote.NewPuller(remote.WithAuth(credentials), remote.WithTransport(newTransport(plainHTTP, maxSilence)), remote.WithUserAgent("jail"))
	if err != nil {
		return nil, err
	}
	top, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, withAdvice(err, ref.Context().RegistryStr(), plainHTTP)
	}
	manifests := func(digest v1.Hash) (_ io.ReadCloser, err error) {
		found := top
		if digest != top.Digest {
			if found, err = puller.Get(ctx, ref.Context().Digest(digest.String())); err != nil {
				return nil, err
			}
		}
		return io.NopCloser(bytes.NewReader(found.Manifest)), nil
	}
	blobs := func(digest v1.Hash) (io.ReadCloser, error) {
		blob, err := puller.Layer(ctx, ref.Context().Digest(digest.String()))
		if err != nil {
			return nil, err
		}
		return blob.Compressed()
	}
	return repository{manifests, blobs}.source(top.Descriptor)
}

func withAdvice(err error, registry string, plainHTTP bool) error {
	answer, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok && !plainHTTP && errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("the registry has no TLS: if you trust the network, use `jail image pull --plain-http` (%w)", err)
	case !ok:
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the registry refuses it: check the name, or log in with `docker login %s` (%w)", registry, err)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("the registry has no such name or tag (%w)", err)
	}
	return err
}

func newTransport(plainHTTP bool, maxSilence time.Duration) http.RoundTripper {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: maxSilence}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return timedConn{conn, maxSilence}, nil
	}
	// With HTTP/2 a connection is read even while we do not want more, and would time out.
	plain := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dial, IdleConnTimeout: maxSilence / 2}
	if plainHTTP {
		return plain
	}
	return tlsOnly{plain}
}

// A timedConn fails a read for which nothing arrives.
type timedConn struct {
	net.Conn
	maxSilence time.Duration
}

func (c timedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.maxSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// tlsOnly refuses plain HTTP to other machines. go-containerregistry would fall back to it,
// with the credentials, for any private address.
type tlsOnly struct{ next http.RoundTripper }

func (t tlsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if request.URL.Scheme == "https" || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return t.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, errors.New("plain HTTP to another machine needs `jail image pull --plain-http`")
}
