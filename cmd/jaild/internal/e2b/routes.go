package e2b

import (
	"net/http"
	"path"
	"regexp"
	"strings"
)

// The ports at which the SDKs expect envd and the code interpreter.
const (
	envdPort        = "49983"
	interpreterPort = "49999"
)

// Access says who checks a request.
type Access int

const (
	// APIKey routes need the service's token and its guards against web pages.
	APIKey Access = iota
	// SandboxToken routes need only those guards. This package checks their tokens.
	SandboxToken
	// Website is a port under its own host name. It is there for web pages.
	Website
)

// A Route is what a request asks for.
type Route struct {
	// Name is one of a fixed few, for metrics and the log.
	Name   string
	Access Access
	handle func(*call) error
	server *Server
}

type routes map[string]func(*call) error

// apiRoutes are also answered beneath /v2 and /v3.
var apiRoutes = routes{
	"POST /sandboxes":                (*call).create,
	"GET /sandboxes":                 (*call).list,
	"GET /sandboxes/{id}":            withID((*call).show),
	"DELETE /sandboxes/{id}":         withID((*call).kill),
	"POST /sandboxes/{id}/connect":   withID((*call).connect),
	"POST /sandboxes/{id}/timeout":   withID((*call).setTimeout),
	"GET /sandboxes/{id}/metrics":    withID((*call).metrics),
	"POST /sandboxes/{id}/pause":     refuse("pausing a sandbox"),
	"POST /sandboxes/{id}/resume":    refuse("pausing a sandbox"),
	"POST /sandboxes/{id}/fork":      refuse("forking a sandbox"),
	"POST /sandboxes/{id}/snapshots": refuse("snapshots"),
	"PUT /sandboxes/{id}/network":    refuse("changing a sandbox's network"),
	"/snapshots":                     refuse("snapshots"),
	"/templates":                     refuseTemplates,
	"/templates/":                    refuseTemplates,
	"/volumes":                       refuse("volumes"),
	"/volumes/":                      refuse("volumes"),
	"/secrets":                       refuse("secrets"),
	"/secrets/":                      refuse("secrets"),
}

var envdRoutes = routes{
	"GET /health": withToken((*call).health),
	"GET /files":  withSignature("read", (*call).download),
	"POST /files": withSignature("write", (*call).upload),

	"POST /process.Process/List":        unary((*call).listProcesses),
	"POST /process.Process/Start":       serverStream((*call).start),
	"POST /process.Process/Connect":     serverStream((*call).attach),
	"POST /process.Process/Update":      unary((*call).resize),
	"POST /process.Process/SendInput":   unary((*call).sendInput),
	"POST /process.Process/StreamInput": clientStream((*call).streamInput),
	"POST /process.Process/SendSignal":  unary((*call).sendSignal),
	"POST /process.Process/CloseStdin":  unary((*call).closeStdin),

	"POST /filesystem.Filesystem/Stat":             unary((*call).stat),
	"POST /filesystem.Filesystem/MakeDir":          unary((*call).makeDir),
	"POST /filesystem.Filesystem/Move":             unary((*call).move),
	"POST /filesystem.Filesystem/ListDir":          unary((*call).listDir),
	"POST /filesystem.Filesystem/Remove":           unary((*call).remove),
	"POST /filesystem.Filesystem/WatchDir":         serverStream((*call).watchDir),
	"POST /filesystem.Filesystem/CreateWatcher":    unary((*call).createWatcher),
	"POST /filesystem.Filesystem/GetWatcherEvents": unary((*call).pollWatcher),
	"POST /filesystem.Filesystem/RemoveWatcher":    unary((*call).removeWatcher),
}

// The SDKs send only the traffic token with their calls for contexts.
var interpreterRoutes = routes{
	"POST /execute":               withToken((*call).execute),
	"GET /contexts":               withTrafficToken((*call).listContexts),
	"POST /contexts":              withTrafficToken((*call).createContext),
	"DELETE /contexts/{id}":       withTrafficToken((*call).removeContext),
	"POST /contexts/{id}/restart": withTrafficToken((*call).restartContext),
}

func refuse(what string) func(*call) error { return func(*call) error { return unsupported(what) } }

var refuseTemplates = refuse("building or changing templates: its operator offers them with --template")

var (
	apiPath  = regexp.MustCompile(`^/+(v[23]/)?(sandboxes|snapshots|templates|volumes|secrets)(/|$)`)
	portHost = regexp.MustCompile(`^([0-9]{1,5})-([a-z2-7]{26,})\.`)
)

// A target is the sandbox and the port that a request is for. The zero value is neither.
type target struct {
	id, port string
	byHost   bool
}

func targetOf(r *http.Request) target {
	if match := portHost.FindStringSubmatch(r.Host); match != nil {
		return target{id: match[2], port: match[1], byHost: true}
	}
	return target{id: r.Header.Get("E2b-Sandbox-Id"), port: r.Header.Get("E2b-Sandbox-Port")}
}

// Handler passes E2B's requests to guard, which ends by calling [Route.Serve], and all others to next.
func (s *Server) Handler(guard func(http.ResponseWriter, *http.Request, Route), next http.Handler) http.Handler {
	newMux := func(access Access, table routes, prefixes ...string) http.Handler {
		mux := http.NewServeMux()
		add := func(pattern, name string, handle func(*call) error) {
			route := Route{"e2b " + name, access, handle, s}
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { guard(w, r, route) })
		}
		add("/", "/", refuse("this route of E2B's"))
		for pattern, handle := range table {
			for _, prefix := range prefixes {
				add(strings.Replace(pattern, "/", prefix, 1), pattern, handle)
			}
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = path.Clean(r.URL.Path) // a base URL may end in a slash
			mux.ServeHTTP(w, r)
		})
	}
	api := newMux(APIKey, apiRoutes, "/", "/v2/", "/v3/")
	envd, interpreter := newMux(SandboxToken, envdRoutes, "/"), newMux(SandboxToken, interpreterRoutes, "/")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var to target
		if s.options.Count > 0 {
			to = targetOf(r)
		}
		switch {
		case to.id == "" && apiPath.MatchString(r.URL.Path):
			api.ServeHTTP(w, r)
		case to.id == "" && r.URL.Path == "/files" && r.URL.Query().Has("signature"):
			envd.ServeHTTP(w, r)
		case to.id == "":
			next.ServeHTTP(w, r)
		case to.port == envdPort || to.port == "":
			envd.ServeHTTP(w, r)
		case to.port == interpreterPort:
			interpreter.ServeHTTP(w, r)
		case to.byHost:
			guard(w, r, Route{"e2b port", Website, (*call).proxy, s})
		default:
			guard(w, r, Route{"e2b port", SandboxToken, (*call).proxy, s})
		}
	})
}
