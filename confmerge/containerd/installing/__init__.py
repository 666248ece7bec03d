"""Planning an install, a removal or a sync. `node.py` is the way in."""
