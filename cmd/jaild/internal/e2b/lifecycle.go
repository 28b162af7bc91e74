package e2b

// This file holds the API's routes for one sandbox.

import (
	"cmp"
	"maps"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
)

const (
	defaultTTL = 5 * time.Minute
	// envdVersion tells the SDKs which features of the protocol they may use.
	envdVersion = "0.6.4"
	allTraffic  = "0.0.0.0/0"
)

type createRequest struct {
	timeoutRequest
	TemplateID    string            `json:"templateID"`
	Metadata      map[string]string `json:"metadata"`
	EnvVars       map[string]string `json:"envVars"`
	AllowInternet *bool             `json:"allow_internet_access"`
	Network       struct {
		network
		AllowOut        []string `json:"allowOut"`
		DNSServers      []string `json:"dnsServers"`
		HTTPSPorts      []int    `json:"httpsPorts"`
		MaskRequestHost string   `json:"maskRequestHost"`
		EgressProxy     *empty   `json:"egressProxy"`
		// Rules has a key for each host.
		Rules map[string][]empty `json:"rules"`
	} `json:"network"`
	AutoPause    bool    `json:"autoPause"`
	MCP          *empty  `json:"mcp"`
	IAM          *empty  `json:"iam"`
	VolumeMounts []empty `json:"volumeMounts"`

	idempotencyKey string
}

// network holds the settings of that name that are supported.
type network struct {
	AllowPublicTraffic *bool    `json:"allowPublicTraffic,omitempty"`
	DenyOut            []string `json:"denyOut,omitempty"`
}

func (r *createRequest) offline() bool {
	return r.AllowInternet != nil && !*r.AllowInternet || len(r.Network.DenyOut) > 0
}

// checkSupported refuses what would otherwise be ignored without a word.
func (r *createRequest) checkSupported() error {
	for _, option := range []struct {
		asked bool
		name  string
	}{
		{r.AutoPause, "pausing a sandbox at its time-out"},
		{r.MCP != nil, "the MCP gateway"},
		{r.IAM != nil, "iam tokens"},
		{len(r.VolumeMounts) > 0, "volumes"},
		{len(r.Network.AllowOut) > 0, "network.allowOut: its operator grants hosts with --allow-host"},
		{len(r.Network.DenyOut) > 0 && !slices.Contains(r.Network.DenyOut, allTraffic), "network.denyOut, other than of all traffic"},
		{len(r.Network.DNSServers) > 0, "network.dnsServers"},
		{len(r.Network.HTTPSPorts) > 0, "network.httpsPorts"},
		{r.Network.MaskRequestHost != "", "network.maskRequestHost"},
		{r.Network.EgressProxy != nil, "network.egressProxy"},
		{len(r.Network.Rules) > 0, "network.rules"},
	} {
		if option.asked {
			return unsupported(option.name)
		}
	}
	return nil
}

type timeoutRequest struct {
	Seconds *int64 `json:"timeout"`
}

func (r timeoutRequest) ttl(most time.Duration) (time.Duration, error) {
	switch limit := int64(most / time.Second); {
	case r.Seconds == nil:
		return min(defaultTTL, most), nil
	case *r.Seconds < 0 || *r.Seconds > limit:
		return 0, invalid("the timeout is %d s, and must be between 0 and the operator's %d s", *r.Seconds, limit)
	}
	return max(time.Duration(*r.Seconds)*time.Second, time.Nanosecond), nil // zero would be a workspace's default
}

// A description is a sandbox as the API shows it. A list leaves out the tokens.
type description struct {
	SandboxID     string            `json:"sandboxID"`
	TemplateID    string            `json:"templateID"`
	Alias         string            `json:"alias"`
	ClientID      string            `json:"clientID"` // unused, but the Python SDK requires it
	State         string            `json:"state"`
	StartedAt     time.Time         `json:"startedAt"`
	EndAt         time.Time         `json:"endAt"`
	CPUCount      int               `json:"cpuCount"`
	MemoryMB      int64             `json:"memoryMB"`
	DiskSizeMB    int64             `json:"diskSizeMB"`
	EnvdVersion   string            `json:"envdVersion"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	AllowInternet *bool             `json:"allowInternetAccess,omitempty"`
	Network       network           `json:"network,omitzero"`
	Lifecycle     lifecycle         `json:"lifecycle"`
	Domain        string            `json:"domain,omitempty"`
	AccessToken   string            `json:"envdAccessToken,omitempty"`
	TrafficToken  string            `json:"trafficAccessToken,omitempty"`
}

type lifecycle struct {
	OnTimeout  string `json:"onTimeout"`
	AutoResume bool   `json:"autoResume"`
}

func (box *sandbox) describe() description {
	r := &box.request
	return description{
		SandboxID: box.id, TemplateID: r.TemplateID, Alias: r.TemplateID, State: "running", EnvdVersion: envdVersion,
		StartedAt: box.started.UTC(), EndAt: box.Expires().UTC(), Lifecycle: lifecycle{OnTimeout: "kill"},
		CPUCount: box.cpuCount(), MemoryMB: box.template.limits.Memory >> 20, DiskSizeMB: box.template.config.Disk >> 20,
		Metadata: r.Metadata, AllowInternet: r.AllowInternet, Network: r.Network.network,
	}
}

func (box *sandbox) cpuCount() int {
	if cpus := box.template.limits.WithDefaults().CPUs; cpus != nsjail.Unlimited {
		return int(math.Ceil(cpus))
	}
	return runtime.NumCPU()
}

func (c *call) replySandbox(status int) error {
	d := c.box.describe()
	d.Domain, d.AccessToken, d.TrafficToken = c.domain(), c.box.accessToken, c.box.trafficToken
	return c.reply(status, d)
}

// domain is never empty, since the SDKs would then name ports beneath E2B's own.
func (c *call) domain() string {
	host := url.URL{Host: c.r.Host}
	if _, err := netip.ParseAddr(host.Hostname()); err == nil || c.r.Host == "" { // an address has no subdomains
		host.Host = net.JoinHostPort("localhost", cmp.Or(host.Port(), "80"))
	}
	return cmp.Or(c.options.Domain, host.Host)
}

func (c *call) create() error {
	if c.options.Count == 0 {
		return errorf(http.StatusForbidden, "this server offers no sandboxes: its operator turns them on with `jaild serve --workspaces COUNT`")
	}
	request := createRequest{idempotencyKey: c.r.Header.Get("Idempotency-Key")}
	if err := c.readJSON(&request); err != nil {
		return err
	}
	ttl, err := request.ttl(c.options.MaxTTL)
	if err := cmp.Or(request.checkSupported(), err); err != nil {
		return err
	}
	t := c.templates[request.TemplateID]
	if t == nil {
		return notFound("there is no template %.100q: this server offers %s", request.TemplateID, strings.Join(slices.Sorted(maps.Keys(c.templates)), ", "))
	}
	if request.idempotencyKey != "" {
		c.keyedCreation.Lock()
		defer c.keyedCreation.Unlock()
		for _, box := range c.running() {
			if box.request.idempotencyKey == request.idempotencyKey {
				c.box = box
				return c.replySandbox(http.StatusCreated)
			}
		}
	}
	c.box, err = c.add(func() (*sandbox, error) { return openSandbox(c.ctx, t, request, max(ttl, time.Second)) })
	if err != nil {
		return err
	}
	return c.replySandbox(http.StatusCreated)
}

func (c *call) show() error { return c.replySandbox(http.StatusOK) }

func (c *call) kill() error {
	c.box.end()
	<-c.box.gone
	return c.replyNothing()
}

func (c *call) readTTL() (time.Duration, error) {
	var request timeoutRequest
	if err := c.readJSON(&request); err != nil {
		return 0, err
	}
	return request.ttl(c.options.MaxTTL)
}

// connect may lengthen a sandbox's life, and never shortens it.
func (c *call) connect() error {
	ttl, err := c.readTTL()
	if err == nil && ttl > time.Until(c.box.Expires()) {
		err = c.box.SetTTL(ttl)
	}
	if err != nil {
		return err
	}
	return c.show()
}

func (c *call) setTimeout() error {
	ttl, err := c.readTTL()
	if err == nil {
		err = c.box.SetTTL(ttl)
	}
	if err != nil {
		return err
	}
	return c.replyNothing()
}

func (c *call) health() error { return c.replyNothing() }
