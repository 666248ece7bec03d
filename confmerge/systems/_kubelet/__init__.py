"""The kubelet: what each version knows, how it reads its files and flags, and what stops it."""
