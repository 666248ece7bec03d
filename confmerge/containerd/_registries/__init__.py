"""Where images are pulled from: hosts.toml files, and the older `mirrors` and `configs`.

Start at `endpoints.py`, the model that all else reads. `checks.py` gathers the findings of `check_*`;
`mirror*` is `registry add` and `remove`, and `migration_*` is `registry migrate`.
"""
