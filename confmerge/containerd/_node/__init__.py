"""The containerd of a node: how it is started, which build it is, and the state of the running daemon."""
