package feed

import (
	"context"
	"log/slog"

	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
)

// An inputLog tells the operator of each change in the site's input, once.
type inputLog struct {
	log *slog.Logger
	in  *input.Input

	// These have been logged.
	ended bool
	blind string
	notes int // on exports
}

func (l *inputLog) noteChanges() {
	if ended, cause := l.in.Ended(); ended && !l.ended {
		l.ended = true
		l.noteEnd(cause)
	}
	if l.in.Blind() != l.blind {
		l.blind = l.in.Blind()
		l.noteSight()
	}
	if exports := l.in.Exports(); exports != nil {
		l.noteExports(exports.Notes())
	}
}

func (l *inputLog) noteEnd(cause error) {
	log := l.log.With("input", l.in.Name)
	if cause != nil {
		log = log.With("cause", cause)
	}
	switch {
	case l.in.Failed():
		log.Error("the input is gone, so answers name this site as missing; restart the node with a working one")
	case cause != nil:
		log.Warn("the capture is cut short; the site is missing once its window has passed")
	default:
		log.Info("the capture has ended; the site is missing once its window has passed")
	}
}

func (l *inputLog) noteSight() {
	if l.blind != "" {
		l.log.Warn("the site cannot see, so answers name it as missing", "input", l.in.Name, "cause", l.blind)
	} else {
		l.log.Info("the site can see", "input", l.in.Name)
	}
}

func (l *inputLog) noteExports(notes []netflow.Note) {
	for _, note := range notes[l.notes:] {
		level := slog.LevelInfo
		if note.Change != "" {
			level = slog.LevelWarn
		}
		l.log.Log(context.Background(), level, "flow exports", "note", note.String())
	}
	l.notes = len(notes)
}
