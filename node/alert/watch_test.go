package alert

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
)

func TestTheLogSaysPlainlyWhyAnAlertIsNotJudged(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var log strings.Builder
	w := &watch{log: slog.New(slog.NewTextHandler(&log, nil))}
	w.sender = &Sender{Follow: func(context.Context, aggregate.Topic, func(*aggregate.Answer)) error {
		if log.Len() > 0 {
			cancel()
		}
		return status.Error(codes.NotFound, "the metric is gone")
	}}
	w.follow(ctx, aggregate.Topic{}, nil)
	if !strings.HasSuffix(log.String(), ` cause="the metric is gone"`+"\n") {
		t.Errorf("got %s", &log)
	}
}
