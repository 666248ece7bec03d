"""What needs several programs at once: a whole node, with its units, programs, networks and kubelet."""
