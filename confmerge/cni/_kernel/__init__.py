"""A model of the Linux kernel's routing tables."""
