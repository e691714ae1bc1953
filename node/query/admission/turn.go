package admission

import (
	"math/rand/v2"
	"runtime"
)

// callsPerTurn is how many calls a connection begins, on average, before it yields.
const callsPerTurn = 16

// TakeTurn is for the goroutine that reads a connection, at each new call.
//
// Left alone, the reader of a flood starts thousands of goroutines in one go.
// They wait in the runtime's one queue, short of any gate, and urgent calls and
// peers' reports wait behind them. A reader that yields leaves the flood in its
// own socket.
func TakeTurn() {
	if rand.N(callsPerTurn) == 0 {
		runtime.Gosched()
	}
}
