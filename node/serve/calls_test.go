package serve

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
)

// publicMethods reads the .proto files, by gRPC's full names.
func publicMethods() map[string]protoreflect.MethodDescriptor {
	methods := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("treeline.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				methods[fmt.Sprintf("/%s/%s", service.FullName(), method.Name())] = method
			}
		}
		return true
	})
	return methods
}

func TestEveryPublicMethodHasOneRowThatFitsIt(t *testing.T) {
	methods := publicMethods()
	for _, c := range calls {
		method := methods[c.method]
		delete(methods, c.method)
		switch {
		case method == nil:
			t.Errorf("%s has two rows, or is in no .proto", c.method)
		case c.request.ProtoReflect().Descriptor() != method.Input(), c.response.ProtoReflect().Descriptor() != method.Output():
			t.Errorf("the handler of %s takes %T and gives %T", c.method, c.request, c.response)
		case method.IsStreamingServer() != (c.stream != nil), method.IsStreamingClient():
			t.Errorf("the handler of %s streams where its .proto does not, or the other way round", c.method)
		case c.role != reader && c.role != recorder && !api.SentRoles(c.method).Has(c.role):
			t.Errorf("a client with the secret must send a token with the role %v along with %s", c.role, c.method)
		}
	}
	for name := range methods {
		t.Errorf("%s has no row in calls.go", name)
	}
}

// parameters are the least that a call's request needs, of those that it has.
func parameters(c call) (proto.Message, url.Values) {
	request, values := c.newRequest(), url.Values{}
	for name, value := range map[protoreflect.Name]string{"metric": "traffic", "since": "1h"} {
		if field := request.ProtoReflect().Descriptor().Fields().ByName(name); field != nil {
			request.ProtoReflect().Set(field, protoreflect.ValueOfString(value))
			values.Set(string(name), value)
		}
	}
	return request, values
}

// try makes a call, and reads one response.
func (s *stand) try(t *testing.T, c call, maxClass string) error {
	ctx, conn := s.connect(t, maxClass)
	request, _ := parameters(c)
	return conn.Invoke(ctx, c.method, request, c.response.ProtoReflect().Type().New().Interface())
}

func TestATokenChangesNothing(t *testing.T) {
	s := startStands(t, "a")[0]
	reading := []protoreflect.Name{"Query", "Watch", "Read", "Sites", "Tree", "Status", "List", "Show", "Why", "Events"}
	methods := publicMethods()
	for _, c := range calls {
		if slices.Contains(reading, methods[c.method].Name()) {
			continue
		}
		if err := s.try(t, c, "critical"); status.Code(err) != codes.PermissionDenied {
			t.Errorf("%s with a token gave %v", c.method, err)
		}
	}
	if s.permit(secure.Caller{}, "/treeline.v1.Treeline/Unheard") == nil {
		t.Error("a token may call a method that has no row")
	}
}

func TestEveryReadIsAdmittedUnderItsTokensCapOverBothProtocols(t *testing.T) {
	s := startStands(t, "a")[0]
	s.fill(t, priority.Bulk)
	token, handler := must(s.ring.NewToken(time.Now().Add(time.Hour), "bulk")), s.httpHandler()
	for _, c := range calls {
		if c.role != reader && c.role != anyRole {
			continue
		}
		wantRefusal(t, s.try(t, c, "bulk"), "bulk queue is too long")

		_, values := parameters(c)
		url := "/api/v1/" + c.path + "?" + values.Encode()
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, url, nil)
		r.Header.Set("Authorization", "Bearer "+token.Reveal())
		handler.ServeHTTP(w, r)
		if w.Code != http.StatusTooManyRequests {
			t.Errorf("%s gave %d %s", url, w.Code, w.Body)
		}
	}
}
