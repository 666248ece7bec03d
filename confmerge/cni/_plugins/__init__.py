"""What each CNI plugin does to a pod's addresses and routes."""
