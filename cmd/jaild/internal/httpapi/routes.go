package httpapi

import "slices"

// To add a route, add a line to one of the tables below, and write its handler in
// the file that the table names. A handler answers with reply, or returns an error,
// to which clientError gives a status. The token, the bounds, the metrics and the log
// apply to every route by themselves. A route under /v1/ also goes into openapi.yaml.

// A route's pattern is one of [net/http.ServeMux].
type route struct {
	pattern string
	handle  func(*requestContext) error
}

var allRoutes = slices.Concat(operatorRoutes, nativeRoutes, judge0Routes)

// healthRoute alone needs no token.
const healthRoute = "GET /healthz"

// operatorRoutes are the only ones that a worker answers. See metrics.go.
var operatorRoutes = []route{
	{healthRoute, (*requestContext).health},
	{"GET /metrics", (*requestContext).showMetrics},
}

// nativeRoutes are jail's own API. See native.go, delete.go and problems.go.
var nativeRoutes = []route{
	{"POST /v1/execute", (*requestContext).execute},
	{"POST /v1/judge", (*requestContext).judge},
	{"POST /v1/call", (*requestContext).call},
	{"POST /v1/jobs", (*requestContext).createJob},
	{"GET /v1/jobs/{id}", (*requestContext).showJob},
	{"DELETE /v1/jobs/{id}", (*requestContext).deleteJob},
	{"PUT /v1/problems/{id}", (*requestContext).putProblem},
	{"GET /v1/problems/{id}", (*requestContext).showProblem},
	{"DELETE /v1/problems/{id}", (*requestContext).deleteProblem},
	{"GET /v1/languages", (*requestContext).listLanguages},
	{"GET /v1/openapi.yaml", (*requestContext).showOpenAPI},
}

// judge0Routes are Judge0's API. See submissions.go for the first four, and judge0.go.
var judge0Routes = []route{
	{"POST /submissions", (*requestContext).createSubmission},
	{"GET /submissions/{token}", (*requestContext).showSubmission},
	{"POST /submissions/batch", (*requestContext).createBatch},
	{"GET /submissions/batch", (*requestContext).showBatch},
	{"GET /languages", (*requestContext).judge0Languages},
	{"GET /languages/all", (*requestContext).allLanguages},
	{"GET /languages/{id}", (*requestContext).showLanguage},
	{"GET /statuses", (*requestContext).statuses},
	{"GET /config_info", (*requestContext).configInfo},
	{"GET /about", (*requestContext).about},
	{"GET /version", (*requestContext).version},
	{"GET /workers", (*requestContext).workers},
	{"GET /system_info", (*requestContext).systemInfo},
	{"POST /authenticate", (*requestContext).authenticate},
	{"POST /authorize", (*requestContext).refuseAdminRoute},
	{"GET /submissions", (*requestContext).refuseAdminRoute},
	{"DELETE /submissions/{token}", (*requestContext).deleteSubmission},
}
