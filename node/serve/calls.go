package serve

import (
	"slices"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	v1 "github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/priority"
)

// A call is one method of a public service.
type call struct {
	method string // gRPC's full name
	access access
	path   string // under /api/v1/; empty if it is not served over HTTP
	// class is the one in which it is admitted, unless the caller's token is capped below that.
	// A query may claim another, or take its metric's.
	class priority.Class
	handler
}

// An access is what a caller must show to a node that has a secret.
type access int

const (
	needsSecret access = iota
	needsToken         // or the secret
	needsAsker         // a token with the role to ask, or the secret
)

const (
	interactive = priority.Interactive
	bulk        = priority.Bulk
	// unqueued is the class of the calls that wait for no worker, so that an operator can
	// change a node that is overloaded.
	unqueued = priority.Critical
)

// calls is the one list of what clients can ask. gRPC's services, the paths of the HTTP API,
// the rights of tokens and the classes of admission are all read from it.
var calls = []call{
	{v1.Treeline_Query_FullMethodName, needsToken, "query", interactive, selfAdmitted((*Server).query)},
	{v1.Treeline_Watch_FullMethodName, needsToken, "watch", interactive, streaming((*Server).watch)},
	{v1.History_Read_FullMethodName, needsToken, "history", bulk, selfAdmitted((*Server).readHistory)},
	{v1.History_Events_FullMethodName, needsToken, "events", bulk, selfAdmitted((*Server).readEvents)},
	{v1.Flows_Ask_FullMethodName, needsAsker, "ask", interactive, streaming((*Server).ask)},
	{v1.Flows_Explain_FullMethodName, needsAsker, "explain", interactive, selfAdmitted((*Server).explain)},
	{v1.Alerts_List_FullMethodName, needsToken, "alerts", interactive, onWorker((*Server).listAlerts)},
	{v1.Incidents_List_FullMethodName, needsToken, "incidents", interactive, inquiry((*Server).listIncidents)},
	{v1.Treeline_Sites_FullMethodName, needsToken, "sites", interactive, inquiry((*Server).sites)},
	{v1.Treeline_Tree_FullMethodName, needsToken, "tree", bulk, inquiry((*Server).tree)}, // it calls every host
	{v1.Treeline_Status_FullMethodName, needsToken, "status", interactive, selfAdmitted((*Server).status)},
	{v1.Treeline_Why_FullMethodName, needsToken, "why", interactive, inquiry((*Server).why)},
	{v1.Metrics_List_FullMethodName, needsToken, "metric/list", interactive, onWorker((*Server).listMetrics)},
	{v1.Metrics_Show_FullMethodName, needsToken, "metric/show", interactive, onWorker((*Server).showMetric)},
	{v1.Flows_Show_FullMethodName, needsToken, "metric/question", interactive, onWorker((*Server).metricQuestion)},
	{v1.Flows_List_FullMethodName, needsToken, "ask/vocabulary", interactive, onWorker((*Server).vocabulary)},
	{v1.Rules_List_FullMethodName, needsToken, "rules/list", interactive, onWorker((*Server).listRules)},
	{v1.Serves_List_FullMethodName, needsToken, "serves/list", bulk, onWorker((*Server).listServes)},
	{v1.Floods_List_FullMethodName, needsToken, "floods/list", interactive, onWorker((*Server).listFloodRules)},
	{v1.Privacy_Show_FullMethodName, needsToken, "privacy", interactive, onWorker((*Server).showPrivacy)},
	{v1.Rules_Watch_FullMethodName, needsToken, "rules/watch", interactive, streaming((*Server).watchEvents)},

	{v1.Metrics_Apply_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).applyMetrics)},
	{v1.Metrics_Delete_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).deleteMetric)},
	{v1.Metrics_Record_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).recordPoints)},
	{v1.Rules_Apply_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).applyRules)},
	{v1.Rules_Delete_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).deleteRules)},
	{v1.Rules_Record_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).recordEvents)},
	{v1.Alerts_Apply_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).applyAlerts)},
	{v1.Alerts_Delete_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).deleteAlert)},
	{v1.Serves_Apply_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).applyServes)},
	{v1.Serves_Delete_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).deleteServes)},
	{v1.Floods_Apply_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).applyFloodRules)},
	{v1.Floods_Delete_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).deleteFloodRule)},
	{v1.Privacy_SetMask_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).setMask)},
	{v1.Privacy_SetKeeping_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).setKeeping)},
	{v1.Admin_Retire_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).retire)},
	{v1.Admin_Relearn_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).relearn)},
	{v1.Admin_Revoke_FullMethodName, needsSecret, "", unqueued, atOnce((*Server).revoke)},
}

// standardMethods are gRPC's own, of health and reflection. They need only a token.
var standardMethods = []string{
	grpc_health_v1.Health_Check_FullMethodName,
	grpc_health_v1.Health_List_FullMethodName,
	grpc_health_v1.Health_Watch_FullMethodName,
	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName,
}

// tokenMayCall is false for a method that has no row.
func tokenMayCall(method string) bool {
	if i := slices.IndexFunc(calls, func(c call) bool { return c.method == method }); i >= 0 {
		return calls[i].access != needsSecret
	}
	return slices.Contains(standardMethods, method)
}
