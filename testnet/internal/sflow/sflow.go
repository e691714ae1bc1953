// Package sflow writes the sFlow v5 datagrams of a made-up switch.
package sflow

import (
	"encoding/binary"
	"time"
)

// SamplesPerDatagram is how many fit in the usual MTU.
const SamplesPerDatagram = 8

// An Agent samples one port.
type Agent struct {
	Address [4]byte
	Rate    uint32 // it takes one packet in so many

	samples, datagrams uint32 // so far
}

// A Sample is an Ethernet frame, with the agent's counters as it was taken.
type Sample struct {
	Headers     []byte
	Length      int // of the whole frame, without its checksum
	Pool, Drops uint32
}

// Datagram gives the agent's next one.
func (a *Agent) Datagram(uptime time.Duration, samples []Sample) []byte {
	const (
		version, ipv4                   = 5, 1
		flowSample, rawHeader, ethernet = 1, 1, 1
		port, otherPort, checksum       = 1, 2, 4
	)
	a.datagrams++
	b := append(appendWords(nil, version, ipv4), a.Address[:]...)
	b = appendWords(b, 0, a.datagrams, uint32(uptime.Milliseconds()), uint32(len(samples)))
	for _, s := range samples {
		a.samples++
		headers := uint32(len(s.Headers))
		padding := -headers & 3
		recordSize := 4*4 + headers + padding
		b = appendWords(b, flowSample, 10*4+recordSize, a.samples, port, a.Rate, s.Pool, s.Drops, port, otherPort, 1)
		b = appendWords(b, rawHeader, recordSize, ethernet, uint32(s.Length)+checksum, checksum, headers)
		b = append(append(b, s.Headers...), make([]byte, padding)...)
	}
	return b
}

func appendWords(b []byte, words ...uint32) []byte {
	for _, word := range words {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	return b
}
