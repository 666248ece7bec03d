"""The checks that span several programs: a whole node, with its units, programs, networks and kubelet."""
