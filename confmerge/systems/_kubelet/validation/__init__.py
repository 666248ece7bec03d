"""What the kubelet refuses at its start, as far as its files and flags alone show."""
