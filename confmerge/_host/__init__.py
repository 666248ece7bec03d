"""The machine: the only package that touches the disk, starts a program or opens a socket."""
