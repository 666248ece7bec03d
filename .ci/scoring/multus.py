"""Judge `cni routes` by the routes that pods got from Multus."""

from .nodes import make_node, run_command


def judge(case, _):
    """The command fails if the pod did. Else the main table is the kernel's, but for conditional routes."""
    root = make_node(case["files"])
    exit_code, report = run_command(
        "cni", "routes", root / "pod.yaml", "--cluster-network", root / "10.conflist"
    )
    if bool(exit_code) != ("error" in case):
        return f"exit {exit_code}, but the pod: {case.get('error', 'started')}"
    if exit_code:
        return None
    main_table = [route for route in report["routes"] if route["table"] in (254, "main")]
    predicted = {_as_listed(route) for route in main_table if route["state"] in ("active", "shadowed")}
    conditional = {_as_listed(route) for route in main_table if route["assumes"]}
    if wrong := (predicted ^ set(_listed_routes(case["ip route"]))) - conditional:
        return f"differs, with no condition, in {sorted(wrong)}"
    if case["name"] == "sbr" and "route-shadowed" in [warning["code"] for warning in report["warnings"]]:
        return "warns that the main table's only default route is shadowed"
    return None


def _listed_routes(lines):
    """Yield (destination, device) for each hop in the output of `ip route`."""
    destination = None
    for words in map(str.split, lines):
        if words[0] != "nexthop":
            destination = words[0]
        if "dev" in words:
            yield destination, words[words.index("dev") + 1]


def _as_listed(route):
    """Return a predicted route's (destination, device), as `ip route` would write them."""
    destination = route["dst"].removesuffix("/32" if "." in route["dst"] else "/128")
    return "default" if destination.endswith("/0") else destination, route["dev"]
