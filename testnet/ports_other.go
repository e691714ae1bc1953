//go:build !linux

package testnet

// reserve does nothing here, where a node could not bind a port that is held.
func reserve(...string) (release func()) { return func() {} }
