"""`confmerge registry resolve`, `add`, `remove` and `migrate`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable

from .. import containerd
from .._formats import render
from .._host.files import Files, unreadable
from .._model.errors import ArgumentError, Origin
from ..containerd._edits.migration.registry_planner import registry_migration
from ..containerd._edits.node import adding_mirror, removing_mirror
from ..containerd._program import ContainerdProgram
from . import common, output, programs, repository, writing

_NAME_HELP = "who the mirror belongs to, such as the operator's name"
_OTHER_CLIENTS = (
    "note: this is a kubelet's pull. ctr and nerdctl do not use CRI's settings, so test with `crictl pull`."
)


def declare(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, action: Callable[[Namespace], int], summary: str) -> ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(action=action)
        return command

    resolve = add("resolve", _resolve, "list the URLs that a kubelet's pull of an image tries")
    resolve.add_argument("image", metavar="IMAGE", help="as a pod names it, such as nginx:1.27")
    common.add_config(resolve)
    common.add_root(resolve)
    repository.declare(resolve)
    common.add_release(resolve)
    common.add_format(resolve, "text", "json")
    common.add_show_secrets(resolve)
    resolve.epilog = "example:\n  confmerge registry resolve nginx:1.27 --root /host --containerd 2.1"

    _declare_add(add("add", _add, "put a mirror first for a registry, in its hosts.toml"))

    remove = add("remove", _remove, "take away the mirrors that were added under a name")
    remove.add_argument("name", metavar="NAME", help=_NAME_HELP)
    writing.declare_for_node(remove, "registry remove cache")

    migrate = add("migrate", _migrate, "turn mirrors and configs.*.tls into hosts.toml files")
    common.add_config(migrate)
    migrate.add_argument("--write", action="store_true", help="write the files, instead of printing a diff")
    help = "the folder for them (default: the one that config_path names, or certs.d beside CONFIG)"
    migrate.add_argument("--config-path", metavar="DIR", help=help)
    help = "a registry on localhost that the files do not name, to stay plain HTTP; repeat it"
    migrate.add_argument("--keep", metavar="REGISTRY", action="append", default=[], help=help)
    migrate.add_argument(
        "--force", action="store_true", help="let hosts.toml files that lie unread take over"
    )
    writing.add_until_reboot(migrate)
    writing.declare(migrate, "registry migrate --containerd 1.7 --write")


def _declare_add(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=_NAME_HELP)
    help = "as in an image, such as docker.io or apps.example:5000; _default for all without a folder"
    parser.add_argument("registry", metavar="REGISTRY", help=help)
    parser.add_argument("url", metavar="URL", help="such as https://cache.example:5000")
    parser.add_argument("--ca", metavar="FILE", help="also trust this certificate, a path on the node")
    parser.add_argument("--client-cert", metavar="FILE", help="present this certificate, a path on the node")
    parser.add_argument("--client-key", metavar="FILE", help="its key, if that is in another file")
    parser.add_argument("--skip-verify", action="store_true", help="accept any certificate")
    help = "of pull, resolve, push and referrers, with commas (default: pull,resolve)"
    parser.add_argument("--capabilities", metavar="LIST", default="pull,resolve", help=help)
    parser.add_argument("--override-path", action="store_true", help="do not append /v2 to the URL's path")
    help = "send 'NAME: VALUE' to the mirror; @FILE or @- gives one a line, which `ps` cannot see; repeat it"
    parser.add_argument("--header", metavar="HEADER", action="append", default=[], help=help)
    writing.add_until_reboot(parser)
    writing.declare_for_node(parser, "registry add cache docker.io https://cache.example")


def run(options: Namespace) -> int:
    return int(options.action(options))


def _containerd(options: Namespace) -> ContainerdProgram:
    return ContainerdProgram(programs.request_of(options))


def _resolve(options: Namespace) -> int:
    config = repository.named(options, options.config)
    program = _containerd(options).on_tree(config, options.node_path, repository.piped_text(options))
    pull = program.resolve(options.image)
    if options.format == "json":
        output.write(render.to_json(pull.to_dict(show_secrets=options.show_secrets)))
    else:
        output.write(f"{pull.to_text(show_secrets=options.show_secrets)}\n\n{_OTHER_CLIENTS}\n")
    return int(not pull.endpoints)


def _add(options: Namespace) -> int:
    node = _containerd(options).node
    mirror = containerd.Mirror(
        options.url,
        capabilities=[name.strip() for name in options.capabilities.split(",")],
        ca=options.ca,
        client_cert=options.client_cert,
        client_key=options.client_key,
        skip_verify=options.skip_verify,
        override_path=options.override_path,
        headers=_headers(options.header),
    )
    return writing.carry_out(adding_mirror(node, options.name, options.registry, mirror), options)


def _headers(arguments: list[str]) -> dict[str, list[str]]:
    """Parse the values of `--header`. An error never quotes one, since it may be a credential."""
    headers: dict[str, list[str]] = {}
    for argument in arguments:
        for line in _lines_of(argument[1:]) if argument.startswith("@") else [argument]:
            name, colon, value = line.partition(":")
            if not colon:
                raise ArgumentError("a header has no colon", help="write it as --header 'X-Tenant: blue'")
            headers.setdefault(name, []).append(value)
    return headers


def _lines_of(path: str) -> list[str]:
    """The lines of a file of headers, which is on this machine and not under `--root`."""
    files = Files()
    name = files.main_name(path)
    try:
        text = files.read(name).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise unreadable(name, error) from None
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines:
        raise ArgumentError("the file holds no header", Origin(name), help="write NAME: VALUE on each line")
    return lines


def _remove(options: Namespace) -> int:
    return writing.carry_out(removing_mirror(_containerd(options).node, options.name), options)


def _migrate(options: Namespace) -> int:
    main = _containerd(options).main_file
    writer = registry_migration(
        main,
        options.containerd,
        options.root,
        options.config_path,
        options.keep,
        options.force,
        options.until_reboot,
    )
    return writing.write_or_print(writer, options)
