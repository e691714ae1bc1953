package serve

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/treeline-net/treeline/api/secret"
	v1 "github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/priority"
)

// A call is one method of a public service.
type call struct {
	method string       // gRPC's full name
	role   secret.Roles // what its caller needs, at a node that has a secret
	path   string       // under /api/v1/; empty if it is not served over HTTP
	// class is the one in which it is admitted, unless the caller's token is capped below that.
	// A query may claim another, or take its metric's.
	class priority.Class
	handler
}

const (
	anyRole  = secret.Roles(0) // for what a recorder must know too
	reader   = secret.Read
	asker    = secret.Ask
	recorder = secret.Record
	admin    = secret.Administer
)

const (
	interactive = priority.Interactive
	bulk        = priority.Bulk
	// unqueued is the class of the calls that wait for no worker, so that an operator can
	// change a node that is overloaded.
	unqueued = priority.Critical
)

// calls is the one list of what clients can ask. gRPC's services, the paths of the HTTP API,
// the roles that callers need and the classes of admission are all read from it.
var calls = []call{
	{v1.Treeline_Query_FullMethodName, reader, "query", interactive, selfAdmitted((*Server).query)},
	{v1.Treeline_Watch_FullMethodName, reader, "watch", interactive, streaming((*Server).watch)},
	{v1.History_Read_FullMethodName, reader, "history", bulk, selfAdmitted((*Server).readHistory)},
	{v1.History_Events_FullMethodName, reader, "events", bulk, selfAdmitted((*Server).readEvents)},
	{v1.Flows_Ask_FullMethodName, asker, "ask", interactive, streaming((*Server).ask)},
	{v1.Flows_Explain_FullMethodName, asker, "explain", interactive, selfAdmitted((*Server).explain)},
	{v1.Alerts_List_FullMethodName, reader, "alerts", interactive, onWorker((*Server).listAlerts)},
	{v1.Incidents_List_FullMethodName, reader, "incidents", interactive, inquiry((*Server).listIncidents)},
	{v1.Treeline_Sites_FullMethodName, reader, "sites", interactive, inquiry((*Server).sites)},
	{v1.Treeline_Tree_FullMethodName, reader, "tree", bulk, inquiry((*Server).tree)}, // it calls every host
	{v1.Treeline_Status_FullMethodName, reader, "status", interactive, selfAdmitted((*Server).status)},
	{v1.Treeline_Why_FullMethodName, reader, "why", interactive, inquiry((*Server).why)},
	{v1.Metrics_List_FullMethodName, reader, "metric/list", interactive, onWorker((*Server).listMetrics)},
	{v1.Metrics_Show_FullMethodName, anyRole, "metric/show", interactive, onWorker((*Server).showMetric)},
	{v1.Flows_Show_FullMethodName, reader, "metric/question", interactive, onWorker((*Server).metricQuestion)},
	{v1.Flows_List_FullMethodName, reader, "ask/vocabulary", interactive, onWorker((*Server).vocabulary)},
	{v1.Rules_List_FullMethodName, reader, "rules/list", interactive, onWorker((*Server).listRules)},
	{v1.Serves_List_FullMethodName, reader, "serves/list", bulk, onWorker((*Server).listServes)},
	{v1.Floods_List_FullMethodName, reader, "floods/list", interactive, onWorker((*Server).listFloodRules)},
	{v1.Privacy_Show_FullMethodName, reader, "privacy", interactive, onWorker((*Server).showPrivacy)},
	{v1.Rules_Watch_FullMethodName, reader, "rules/watch", interactive, streaming((*Server).watchEvents)},

	{v1.Metrics_Apply_FullMethodName, admin, "metric/apply", unqueued, atOnce((*Server).applyMetrics)},
	{v1.Metrics_Delete_FullMethodName, admin, "metric/delete", unqueued, atOnce((*Server).deleteMetric)},
	{v1.Metrics_Record_FullMethodName, recorder, "record", unqueued, atOnce((*Server).recordPoints)},
	{v1.Rules_Apply_FullMethodName, admin, "rules/apply", unqueued, atOnce((*Server).applyRules)},
	{v1.Rules_Delete_FullMethodName, admin, "rules/delete", unqueued, atOnce((*Server).deleteRules)},
	{v1.Rules_Record_FullMethodName, recorder, "rules/record", unqueued, atOnce((*Server).recordEvents)},
	{v1.Alerts_Apply_FullMethodName, admin, "alert/apply", unqueued, atOnce((*Server).applyAlerts)},
	{v1.Alerts_Delete_FullMethodName, admin, "alert/delete", unqueued, atOnce((*Server).deleteAlert)},
	{v1.Serves_Apply_FullMethodName, admin, "serves/apply", unqueued, atOnce((*Server).applyServes)},
	{v1.Serves_Delete_FullMethodName, admin, "serves/delete", unqueued, atOnce((*Server).deleteServes)},
	{v1.Floods_Apply_FullMethodName, admin, "floods/apply", unqueued, atOnce((*Server).applyFloodRules)},
	{v1.Floods_Delete_FullMethodName, admin, "floods/delete", unqueued, atOnce((*Server).deleteFloodRule)},
	{v1.Privacy_SetMask_FullMethodName, admin, "privacy/mask", unqueued, atOnce((*Server).setMask)},
	{v1.Privacy_SetKeeping_FullMethodName, admin, "privacy/keep", unqueued, atOnce((*Server).setKeeping)},
	{v1.Admin_Retire_FullMethodName, admin, "sites/retire", unqueued, atOnce((*Server).retire)},
	{v1.Admin_Relearn_FullMethodName, admin, "sites/relearn", unqueued, atOnce((*Server).relearn)},
	{v1.Admin_Revoke_FullMethodName, admin, "token/revoke", unqueued, atOnce((*Server).revoke)},
	{v1.Admin_RevokeSite_FullMethodName, admin, "sites/revoke", unqueued, atOnce((*Server).revokeSite)},
	{v1.Admin_Renew_FullMethodName, admin | secret.Rotate, "", unqueued, atOnce((*Server).renew)},
}

// standardMethods are gRPC's own, of health and reflection. Any credential will do for them.
var standardMethods = []string{
	grpc_health_v1.Health_Check_FullMethodName,
	grpc_health_v1.Health_List_FullMethodName,
	grpc_health_v1.Health_Watch_FullMethodName,
	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName,
}
