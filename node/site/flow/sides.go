package flow

// IsServer guesses from the ports alone whether port is the server's side of a
// flow. Both directions of the flow get the same answer.
func IsServer(port, other uint16) bool {
	return portRank(port) < portRank(other) || portRank(port) == portRank(other) && port < other
}
