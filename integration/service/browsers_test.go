package service_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

const (
	site        = "https://ide.example.org"
	allowOrigin = "Access-Control-Allow-Origin"
)

var withToken = setup{env: []string{"JAILD_TOKEN=secret"}}

// wantHeaders checks pairs of a name and its value, which is empty for an absent header.
func (a answer) wantHeaders(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := a.header.Get(pairs[i]); got != pairs[i+1] {
			t.Errorf("%s is %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
}

func (d *daemon) preflight(t *testing.T, path, origin string) answer {
	t.Helper()
	a, err := try(d.request(t.Context(), http.MethodOptions, path, nil, "Origin", origin, "Sec-Fetch-Site", "cross-site",
		"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,content-type"))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestOnlyAllowedOriginsUseTheService(t *testing.T) {
	d := serve(t, "--allow-origin", "HTTPS://ide.example.org:443/", "--allow-origin", "http://localhost:8001")
	for _, origin := range []string{site, "http://localhost:8001"} {
		for _, path := range []string{"/v1/execute", "/submissions?wait=true"} {
			d.preflight(t, path, origin).want(t, 204).
				wantHeaders(t, allowOrigin, origin, "Access-Control-Allow-Methods", "POST", "Access-Control-Allow-Headers", "authorization,content-type")
		}
		page := []string{"Origin", origin, "Sec-Fetch-Site", "cross-site"}
		d.post(t, "/v1/execute", bash("echo hi"), page...).want(t, 200, "stdout", "hi\n").
			wantHeaders(t, allowOrigin, origin, "Vary", "Origin", "Access-Control-Allow-Credentials", "")
		d.post(t, "/v1/execute", bash("echo hi"), append(page, "Accept", "text/event-stream")...).want(t, 200).wantHeaders(t, allowOrigin, origin)
		d.post(t, "/submissions", object{}, page...).want(t, 422).wantHeaders(t, allowOrigin, origin)
	}
	for _, origin := range []string{"http://ide.example.org", site + ":8443", site + ".example.net", "http://localhost:800", "null"} {
		d.preflight(t, "/v1/execute", origin).want(t, 403).wantHeaders(t, allowOrigin, "")
		d.post(t, "/v1/execute", bash("true"), "Origin", origin).want(t, 403).wantHeaders(t, allowOrigin, "")
	}
	d.get(t, "/languages", "Host", "example.org").want(t, 403)
	for _, origin := range []string{"ide.example.org", "localhost:8001", site + "/ide", "https://*.example.org", "null", ""} {
		refuses(t, "SCHEME://HOST", "serve", "--allow-origin", origin)
	}
}

func TestEveryOriginIsAllowedOnlyWithAToken(t *testing.T) {
	refuses(t, "needs a token", "serve", "--allow-origin", "*")
	d := withToken.start(t, "serve", "--allow-origin", "*")
	d.preflight(t, "/submissions", site).want(t, 204).wantHeaders(t, allowOrigin, site)
	d.post(t, "/v1/execute", bash("true"), "Origin", site).want(t, 401).wantHeaders(t, allowOrigin, site)
	d.post(t, "/v1/execute", bash("true"), "Origin", site, "Access-Control-Request-Method", "POST").want(t, 401)
	d.post(t, "/v1/execute", bash("true"), "Origin", site, "X-Auth-Token", "secret").want(t, 200).wantHeaders(t, allowOrigin, site)
}

func TestAPageWithTheTokenIsServedThroughAProxy(t *testing.T) {
	d := withToken.start(t, "serve")
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.address}))
	defer proxy.Close()
	front := &daemon{d.process, proxy.Listener.Addr().String()}
	for _, host := range []string{"ide.example.org", d.address} {
		page := []string{"Host", host, "Origin", site, "Sec-Fetch-Site", "same-origin"}
		front.post(t, "/v1/execute", bash("echo hi"), append(page, "Authorization", "Bearer secret")...).want(t, 200, "stdout", "hi\n").wantHeaders(t, allowOrigin, "")
		front.post(t, "/v1/execute", bash("echo hi"), append(page, "Authorization", "Bearer guess")...).want(t, 401)
	}
	front.preflight(t, "/v1/execute", site).want(t, 403)
}
