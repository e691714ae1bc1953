// Package link carries the engine's frames over gRPC streams between nodes. It owns
// those streams, their connections and their goroutines. It never looks into a frame,
// and decides neither whom to call nor when to retry: the engine does both.
//
// The engine needs one thing of a stream: what arrives is what was sent, in order, up to
// the point where the stream ended. Frames build on each other, in the engine and in
// their encoding, so a frame is never dropped or sent again. Whatever goes wrong ends
// the stream, and the engine starts over on a new one.
//
// # Opening
//
// A stream opens when the engine first sends on it. The Table dials the peer on a
// connection of its own, and frames wait in a queue meanwhile. The call names both
// sites, since an address may have passed to another. The peer refuses it if it is not
// the site that is meant, or if the caller's credentials name another site than the call
// does. Only the node that has something to report or ask dials; the other answers
// on the same stream. So two nodes have at most two streams, one each way.
//
// # Running
//
// Each stream has one goroutine that encodes and sends, and one that receives and
// decodes. Neither touches the engine. They post Events, and the goroutine that owns the
// engine passes each to Table.Deliver, and each of the engine's Outputs to Table.Dispatch.
// Neither call waits for the network.
//
// # Ending
//
// A stream ends when its connection breaks, when the engine gives it up, when the peer
// opens another in its place (as it does after a restart), or at a limit: a peer too slow
// to take MaxQueued frames, one past MaxFrameRate or MaxByteRate, or a frame that
// cannot be decoded. Unless the engine ended it, the engine is told once, by Lose. Events
// of that stream may still be waiting then, and Deliver discards them, so that nothing
// from an old stream can pass for part of the new one.
package link
