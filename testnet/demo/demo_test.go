package demo

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestARunThatChecksNothingFails(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if err := Run(ctx, Config{}, func(*Scene) error { return nil }); !errors.Is(err, errNoCheck) {
		t.Errorf("got %v", err)
	}
}

func TestAnEveningWaitsALittleForItsFirstCheck(t *testing.T) {
	e := evening{config: Config{Duration: time.Second}}
	if e.isOver(overtime) || !e.isOver(overtime+time.Second) {
		t.Error("with nothing checked, it must end just after the overtime")
	}
	if e.showedCheck = true; e.isOver(0) || !e.isOver(time.Second) {
		t.Error("with a value checked, it must end on time")
	}
}
