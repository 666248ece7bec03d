"""Run real CNI plugins as Multus calls them, and print the pod's routes or the error, as JSON.

This makes devices and routes, so it is only for a network namespace of its own. Standard input has
a list of {"chain", "ask"}, where "ask" is the entry in the pod's annotation.
"""

import json
import os
import subprocess
import sys


def attach(namespace, dev, chain, ask):
    arguments = ["IgnoreUnknown=true"]
    arguments += [f"MAC={ask['mac']}"] if "mac" in ask else []
    arguments += [f"IP={','.join(ask['ips'])}"] if "ips" in ask else []
    environment = {
        **os.environ,
        "CNI_COMMAND": "ADD",
        "CNI_CONTAINERID": "pod",
        "CNI_NETNS": namespace,
        "CNI_IFNAME": dev,
        "CNI_ARGS": ";".join(arguments),
    }
    shared = {key: chain[key] for key in ("name", "cniVersion") if key in chain}
    for plugin in chain["plugins"]:
        config = plugin | shared
        if passed := {key: ask[key] for key in plugin.get("capabilities", ()) if key in ask}:
            config["runtimeConfig"] = passed
        if "cni-args" in ask:
            config["args"] = {"cni": ask["cni-args"]}
        binary = os.path.join(os.environ["CNI_PATH"], plugin["type"])
        run = subprocess.run(
            [binary], input=json.dumps(config), env=environment, capture_output=True, text=True
        )
        if run.returncode:
            return run.stdout or run.stderr
        shared["prevResult"] = json.loads(run.stdout)
    return None


def routes(namespace):
    for family, default in ("-4", "0.0.0.0/0"), ("-6", "::/0"):
        command = ["nsenter", f"--net={namespace}", "ip", "-json", family, "route", "show", "table", "all"]
        for route in json.loads(subprocess.check_output(command) or "[]"):
            if route.get("table") != "local" and route["dst"] != "fe80::/64":
                dst = default if route["dst"] == "default" else route["dst"]
                for hop in route.get("nexthops", [route]):
                    details = {"metric": route.get("metric", 0), "table": int(route.get("table", 254))}
                    yield {"dst": dst, "dev": hop["dev"], "gateway": hop.get("gateway"), **details}


def main():
    attachments = json.load(sys.stdin)
    for command in "add m0 type veth peer name m1", "set m0 up", "set m1 up":
        subprocess.run(["ip", "link", *command.split()], check=True)
    # The pod's namespace lasts until its holder's input closes.
    holder = ["unshare", "--net", "sh", "-c", "echo ready; cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pod:
        pod.stdout.readline()
        namespace = f"/proc/{pod.pid}/ns/net"
        for number, attachment in enumerate(attachments, 1):
            if error := attach(namespace, f"net{number}", **attachment):
                return {"error": error}
        return {"routes": list(routes(namespace))}


if __name__ == "__main__":
    print(json.dumps(main()))
