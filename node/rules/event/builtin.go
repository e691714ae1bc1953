package event

// The IDs of the built-in types, which are the first of every file.
const (
	Session = iota
	Congestion
	Tick
	HeavyHitter
	AreaCongestion
)

// Builtins returns the types that a node supplies. The site is first in each.
func Builtins() []*Type {
	types := []*Type{
		Session: {Name: "Session", Fields: []Field{
			{"site", Text}, {"client", Text}, {"client_port", Int}, {"server", Text}, {"server_port", Int},
			{"close_state", Text}, {"timed_out", Bool}, {"syn_seen", Bool}, {"fin_no_ack", Bool},
			{"duration_s", Float}, {"rtt_ms", Float},
			{"upload_bytes", Int}, {"download_bytes", Int}, {"download_segments", Int}, {"download_retransmits", Int},
		}},
		Congestion: {Name: "Congestion", Fields: []Field{
			{"site", Text}, {"state", Text}, {"was", Text}, {"signs", Text}, {"suffering", Int}, {"clients", Int},
		}},
		Tick: {Name: "Tick", Fields: []Field{
			{"site", Text}, {"metric", Text}, {"name", Text}, {"lo", Float}, {"hi", Float}, {"window_s", Int},
		}},
		HeavyHitter: {Name: "HeavyHitter", Fields: []Field{
			{"site", Text}, {"metric", Text}, {"key", Text}, {"lo", Int}, {"hi", Int}, {"total", Int}, {"window_s", Int},
		}},
		AreaCongestion: {Name: "AreaCongestion", Fields: []Field{
			{"site", Text}, {"area", Text}, {"state", Text}, {"was", Text}, {"signs", Text},
			{"suffering", Int}, {"clients", Int},
		}},
	}
	for id, t := range types {
		t.ID, t.Partition = id, -1
	}
	return types
}
