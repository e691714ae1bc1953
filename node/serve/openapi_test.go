package serve

import (
	"bytes"
	"flag"
	"os"
	"testing"
)

//go:generate go test -run TestTheOpenAPIFileIsCurrent . -write-openapi

const openAPIFile = "../../api/openapi.json"

var writeOpenAPI = flag.Bool("write-openapi", false, "write the OpenAPI file anew")

func TestTheOpenAPIFileIsCurrent(t *testing.T) {
	want := append(must(new(Server).api().OpenAPI()), '\n')
	if *writeOpenAPI {
		check(t, os.WriteFile(openAPIFile, want, 0o644))
	}
	if !bytes.Equal(must(os.ReadFile(openAPIFile)), want) {
		t.Error("api/openapi.json is stale; run: go generate ./node/serve")
	}
}
