"""Kubernetes manifests: pods, and the networks that they ask for."""
