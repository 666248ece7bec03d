"""The parts of record_kubelet.py."""
