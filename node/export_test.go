package node

import "github.com/treeline-net/treeline/node/serve"

// Parts lets tests look inside a node.
func (n *Node) Parts() serve.Parts { return n.server.Parts }
