"""A distribution's template of the main file: its faults, and which of its lines a finding is about."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from .._checks.check import check
from .._checks.findings import Finding, at_editable_lines, finding
from .._distros.table import K0S_MERGED, Distro
from .._model.codes import Code
from .._model.errors import Origin, Related
from .._model.frozen import replace
from .._model.sources import Source
from ..containerd._checks.distros import k0s_drop_ins
from ..containerd._facts.distros import BASE_TEMPLATE, LASTING_IMPORTS
from ..containerd._facts.plugins import IMAGES
from .node import ExaminedNode
from .unit import UNUSED_FILE

FROZEN_TEMPLATE = Code(
    "frozen-template",
    "warning",
    "A distribution's template names the folder of one release of the distribution, or keeps "
    "`registries.yaml` from reaching containerd. If the folder is that of the release that runs now, the "
    "finding is a note.",
)
IMPORTS_TWICE = Code(
    "imports-twice",
    "warning",
    "A template of k3s or RKE2 has `imports` beside the built-in template. Releases after February 2026 have "
    "that key in the built-in template too, and containerd does not start on a key that is written twice. "
    "While the generated file still loads, this is a note.",
)


def at_templates(findings: Iterable[Finding], node: ExaminedNode) -> Iterator[Finding]:
    """Move each finding in a generated file to the line that the generated line was made from.

    An edit of the generated file would not last, since the distribution writes that file again.
    """
    places, template = _original_lines(node), node.template
    for found in at_editable_lines(findings, node.load):
        if place := places.get((found.file, found.line)):
            generated = Related(found.origin, "the line that is generated from it")
            yield replace(found, origin=place, related=(generated, *found.related))
        elif template and found.file == node.launch.main and found.severity != "note":
            hint = Related(Origin(template.name), "the file is made from this template, so change that")
            yield replace(found, related=(*found.related, hint))
        else:
            yield found


@check(FROZEN_TEMPLATE, UNUSED_FILE, subject="the template", refine=at_templates)
def check_template(node: ExaminedNode) -> Iterator[Finding]:
    """Report templates that the distribution does not use, and those that are tied to one release."""
    distro, template = node.launch.distro, node.template
    if not distro:
        return
    for path in distro.templates:
        if node.files.is_file(path) and not (template and template.name == path):
            why = f"renders only {template.name}" if template else "reads it only with containerd 2"
            yield finding(
                UNUSED_FILE, Origin(path), f"{distro.name} {why}", "keep your changes in one template"
            )
    if distro.templates:
        yield from _check_misnamed(node, distro)
    if not template:
        return
    node.files.read(template.name)  # raises if we may not read it, which gives `cannot-check`
    # k3s and RKE2 unpack each release into a folder of its own, and snapd does so for each revision.
    releases = rf"{re.escape(distro.data)}/data/(?!current\b|cni\b)[\w.+-]+|(?:/var)?/snap/microk8s/x?\d+"
    links = [f"{distro.data}/data/current", f"{distro.data}/current", *distro.programs]
    in_use = [f"{node.files.resolved(path)}/" for path in links if node.files.is_folder(path)]
    for found in re.finditer(rf"(?m)^[^#\n]*?({releases})", template.text):
        folder = node.files.resolved(found[1])
        is_current = node.files.is_folder(folder) and (
            any(path.startswith(f"{folder}/") for path in in_use) or not any(map(node.files.link, links))
        )
        state = "the next upgrade leaves behind" if is_current else "is no longer the one that runs"
        if distro.name == "microk8s":
            help = "write ${SNAP} or ${SNAP_DATA}"
        else:
            help = f"replace the copied config with {BASE_TEMPLATE} and your own additions"
        frozen = finding(
            FROZEN_TEMPLATE,
            template.origin_at(found.start(1)),
            f"this path is that of one {distro.name} release, which {state}",
            help,
        )
        yield replace(frozen, severity="note") if is_current else frozen
    registries = f"/etc/rancher/{distro.name}/registries.yaml"
    section = node.load.find("plugins", IMAGES, "registry")
    sets_any = section and any(not traced.is_built_in for _, traced in section.walk())
    if node.files.is_file(registries) and not sets_any and not re.search(r"\{\{", template.text):
        message = f"this template replaces the whole config, so {registries} does not reach containerd"
        help = f"replace the copied config with {BASE_TEMPLATE} and your own additions"
        yield finding(FROZEN_TEMPLATE, Origin(template.name, 1, 1), message, help)


@check(IMPORTS_TWICE, subject="the template", needs=lambda node: bool(node.template), in_proofs=False)
def check_template_imports(node: ExaminedNode) -> Iterator[Finding]:
    """Report an `imports` line that collides with the built-in template's, now or after an upgrade."""
    distro, template = node.launch.distro, node.template
    if not (distro and template and re.search(r'\{\{-?\s*template\s+"base"', template.text)):
        return
    for number, (header, key) in _keys_by_line(template).items():
        if (header, key) == ("", "imports"):
            message = (
                f"{distro.name}'s own template has imports too in releases after February 2026, "
                "and with the key twice containerd does not start"
            )
            folder = distro.drop_ins[distro.templates.index(template.name)]
            help = (
                f"write the key as {LASTING_IMPORTS}, which every release reads; "
                f"later releases import only {folder}, so keep the drop-ins there"
            )
            found = finding(IMPORTS_TWICE, Origin(template.name, number, 1), message, help)
            yield replace(found, severity="note") if node.is_loaded else found


def _check_misnamed(node: ExaminedNode, distro: Distro) -> Iterator[Finding]:
    """Report files beside the main file that look like templates, but have a name that is not rendered."""
    folder = os.path.dirname(distro.main)
    for path in (f"{folder}/{name}" for name in node.files.names(folder)):
        if path.endswith((".tmpl", ".tpl", ".templ", ".template")) and path not in distro.templates:
            names = " or ".join(map(os.path.basename, distro.templates))
            message = f"{distro.name} renders no template of this name"
            yield finding(UNUSED_FILE, Origin(path), message, f"name it {names}")


def _original_lines(node: ExaminedNode) -> dict[tuple[str, int | None], Origin]:
    """For each generated line, by file and line number, the line of a template or drop-in behind it.

    Where several lines could be meant, the last is taken.
    """
    distro, template = node.launch.distro, node.template
    sources = {source.name: source for source in node.load.record.sources}
    places: dict[tuple[str, int | None], Origin] = {}
    if distro and (merged := sources.get(K0S_MERGED)):
        for drop_in in k0s_drop_ins(node.load, distro):
            node.sources.append(drop_in)
            for key in (key for key in drop_in.spans if key in merged.spans):
                places[K0S_MERGED, merged.origin(key).line] = drop_in.origin(key)
    if template and (generated := sources.get(node.launch.main)):
        # A value may be a placeholder, so lines are matched by their header and key.
        numbers = {key: number for number, key in _keys_by_line(template).items()}
        for number, key in _keys_by_line(generated).items():
            if key in numbers:
                text = template.lines_as_written()[numbers[key] - 1]
                places[generated.name, number] = Origin(
                    template.name, numbers[key], len(text) - len(text.lstrip()) + 1
                )
    return places


def _keys_by_line(source: Source) -> dict[int, tuple[str, str]]:
    """The table header and the key of each line, by line number. A template need not be valid TOML."""
    keys, header = {}, ""
    for number, line in enumerate(source.lines_as_written(), 1):
        bare = re.sub(r"""["'\s]""", "", line.partition("#")[0])
        header = bare if bare.startswith("[") else header
        if bare:
            keys[number] = header, bare.partition("=")[0]
    return keys
