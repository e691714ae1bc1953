//go:build !linux

package netflow

func (r *receiver) describe() (Socket, bool) { return Socket{}, false }
