"""The last step of a load: lay the merged tree over a release's defaults."""

from __future__ import annotations

from ..._model.codes import Code
from ..._model.errors import ConfigError, Related
from ..._model.keys import Key
from ..._model.record import Record
from ..._model.sources import BUILT_IN
from ..._model.tree import Traced, trace
from .._facts.plugins import PROXY_PLUGIN_TYPES, RUNTIMES, short_name
from .._facts.releases import Release
from .._facts.schema import Field
from .decoder import Decoder
from .runtime_options import shadowed_options, unknown_options
from .versions import listed

PROXY_PLUGIN_TYPE = Code(
    "proxy-plugin-type",
    "error",
    "A proxy plugin's `type` is missing or unknown, which makes containerd panic. Often a drop-in has "
    "replaced the plugin's whole entry without repeating the type.",
)
PROXY_PLUGIN_NAME = Code(
    "proxy-plugin-name",
    "error",
    "A proxy plugin has an empty name, or the name of a built-in plugin, which makes containerd panic.",
)


class Resolver:
    """Builds the tree that `config dump` prints, and tracks the parts of that tree that nothing reads.

    Follows `outputConfig` in cmd/containerd/command/config.go.
    """

    def __init__(self, release: Release, record: Record, decoder: Decoder, version: int) -> None:
        self._release = release
        self._record = record
        self._decoder = decoder
        self._uses_short_names = version == 1
        self._unread: set[Key] = set()

    def resolve(self, merged: Traced) -> Traced:
        """Decode the merged files over the defaults. Call this before the other methods."""
        schema = self._decoder.schema
        own = merged.holding({name: traced for name, traced in merged.value.items() if name != "plugins"})
        tree = self._table_outside_plugins(own, schema, ())
        del tree.value["imports"]
        tree.value["version"] = tree.value["version"].holding(self._release.highest_version)
        tree.value["plugins"] = self._plugins(merged)
        for name, proxy in tree.value["proxy_plugins"].value.items():
            self._register_proxy(name, proxy, merged.value["proxy_plugins"].value[name])
        key = self._decoder.spell(RUNTIMES)
        if key[:2] not in self._unread and (runtimes := tree.find(*key)):
            for name, runtime in runtimes.value.items():
                self._lose_options(runtime, (*key, name, "options"))
        return tree

    def _lose_options(self, runtime: Traced, key: Key) -> None:
        """Record a runtime's options that have no effect: the shadowed and the unknown ones."""
        options = runtime.value["options"].value
        shadowed = shadowed_options(runtime, self._release)
        for name, winner in shadowed.items():
            by = None if options[winner].is_built_in else options[winner]
            reason = f"the runtime gets {'' if by else 'the built-in '}{winner}, in another letter case"
            self._record.lose(options[name], (*key, name), "overridden", reason, by)
            self._unread.add((*key, name))
        for name in unknown_options(runtime, self._release):
            if name not in shadowed and not options[name].is_built_in:
                self._record.lose(options[name], (*key, name), "unknown-option", "runc has no such option")

    def _table_outside_plugins(self, traced: Traced, field: Field, key: Key) -> Traced:
        """Lay a table outside `plugins` over its defaults. In Go's merge, a zero value means "not set"."""
        table = dict(field.default.value)
        for name, child in traced.value.items():
            here, default = (*key, name), table.get(name)
            child_field = field.fields["*" if field.kind == "map" else name]
            if child.is_table and field.kind == "table":
                table[name] = self._table_outside_plugins(child, child_field, here)
            elif child.is_table:
                table[name] = self._decoder.value(child, child_field, None, here)
            elif not child.value and default and default.value:
                reason = "an empty value does not override the built-in default"
                self._record.lose(child, here, "empty-ignored", reason)
            else:
                table[name] = child
                if not self._release.reads_server_tables and self._decoder.spell(here) != here:
                    reason = "config version 4 reads it from a plugin, and it was not migrated"
                    self._record.lose(child, here, "not-migrated", reason, self._decoder.version_line(child))
                    self._unread.add(here)
        return traced.holding(_without_empty_optionals(table, field, key, self._record))

    def _plugins(self, merged: Traced) -> Traced:
        """Decode each enabled plugin's table, and record the loss of the tables that no plugin reads."""
        written = merged.find("plugins") or trace({}, BUILT_IN)
        disabled = listed(merged, "disabled_plugins")
        known = self._decoder.schema.fields["plugins"].fields
        names = {plugin: short_name(plugin) if self._uses_short_names else plugin for plugin in known}
        tables, decoded = {}, set()
        for plugin, field in known.items():
            name, key = names[plugin], ("plugins", plugin)
            if field.kind != "nothing" and name not in disabled:
                decoded.add(name)
                own = written.value.get(name)
                table = own and self._decoder.value(own, field, None, key)
                if table or not field.optional:
                    tables[plugin] = table or field.default
                if table:
                    table.value = _without_empty_optionals(table.value, field, key, self._record)
        for name, table in written.value.items():
            if name in decoded:
                continue
            key = ("plugins", name)
            if name in disabled:
                self._record.lose(table, key, "plugin-disabled", "its plugin is disabled", disabled[name])
            elif name in names.values():
                self._record.lose(table, key, "unknown-key", "its plugin has no settings")
            elif self._uses_short_names and name in known:
                reason = "config version 1 looks plugins up by their short names"
                self._record.lose(table, key, "wrong-version", reason, merged.find("version"))
            else:
                self._decoder.unknown(table, key, "unknown-plugin")
            if self._release.dumps_unread_tables:
                tables[name] = table
                self._unread.add(key)
        return written.holding(tables)

    def _register_proxy(self, name: str, proxy: Traced, written: Traced) -> None:
        """Record a fault if containerd cannot register a proxy plugin, and set its exported address.

        `LoadPlugins` in cmd/containerd/server/server.go panics on a proxy plugin that it cannot register.
        """
        types = {short: PROXY_PLUGIN_TYPES[short] for short in self._release.proxy_types}
        plugin_type = types.get(proxy.value["type"].value, proxy.value["type"].value)
        built_in = self._decoder.schema.find("plugins", f"{plugin_type}.{name}")
        if plugin_type not in types.values():
            self._record.fault(self._bad_proxy_type(name, written))
        elif not name or (built_in and not built_in.optional):
            message = f'proxy plugin "{name}" has no name, or that of a built-in plugin; containerd panics'
            self._record.fault(ConfigError(message, written.origin, code=PROXY_PLUGIN_NAME, help="rename it"))
        if "exports" in written.value:
            exports = proxy.value["exports"]
            if earlier := exports.value.get("address"):
                key = ("proxy_plugins", name, "exports", "address")
                self._record.lose(earlier, key, "overridden", "containerd exports the plugin's own address")
            exports.value["address"] = proxy.value["address"]

    def _bad_proxy_type(self, name: str, written: Traced) -> ConfigError:
        wrong = written.find("type")
        replaced = (loss.traced for loss in self._record.losses if loss.key == ("proxy_plugins", name))
        lost = [] if wrong else [traced for entry in replaced if (traced := entry.find("type"))]
        if wrong:
            problem = "has an unknown type"
        elif lost:
            problem = "lost its type"
        else:
            problem = "has no type"
        whole = "; an entry replaces an earlier one whole, so repeat all its keys" if lost else ""
        return ConfigError(
            f'proxy plugin "{name}" {problem}, which makes containerd panic',
            (wrong or written).origin,
            code=PROXY_PLUGIN_TYPE,
            help=f"set type to one of {', '.join(self._release.proxy_types)}{whole}",
            related=[Related(traced.origin, "this type is replaced with its entry") for traced in lost],
        )

    def without_unread(self, tree: Traced) -> Traced:
        """The tree without the keys that a dump shows but nothing reads."""
        above = {key[:depth] for key in self._unread for depth in range(len(key))}

        def pruned(traced: Traced, key: Key) -> Traced:
            if key not in above:
                return traced
            kept = (name for name in traced.value if (*key, name) not in self._unread)
            return traced.holding({name: pruned(traced.value[name], (*key, name)) for name in kept})

        return pruned(tree, ())

    def as_printed(self, tree: Traced) -> Traced:
        """The tree without the empty tables that the release's dump leaves out."""
        if self._release.dumps_empty_maps:
            return tree
        printed = _without_empty_maps(tree, self._decoder.schema)
        # A dump also leaves out an empty table such as [grpc], in releases where all its keys are optional.
        return printed.holding({name: traced for name, traced in printed.value.items() if traced.value != {}})

    def without_defaults(self, tree: Traced) -> Traced:
        """The part of the tree that the files set."""
        applied = _set_by_files(tree, self._decoder.schema)
        if "plugins" in applied.value:
            # Without a version, containerd would read these plugin names differently.
            applied.value = {"version": tree.value["version"]} | applied.value
        return applied


def _without_empty_optionals(
    table: dict[str, Traced], field: Field, key: Key, record: Record
) -> dict[str, Traced]:
    for name, child_field in field.fields.items():
        if child_field.optional and name in table and not table[name].value:
            record.lose(table.pop(name), (*key, name), "empty-ignored", "an empty value counts as not set")
    return table


def _without_empty_maps(traced: Traced, field: Field) -> Traced:
    table = dict(traced.value)
    for name, child in traced.value.items():
        if child.is_table and (child_field := field.child(name)):
            if child_field.kind == "map" and not child.value:
                del table[name]
            elif child_field.kind in ("table", "map"):
                table[name] = _without_empty_maps(child, child_field)
    return traced.holding(table)


def _set_by_files(traced: Traced, field: Field) -> Traced:
    if field.kind == "[table]":
        return traced.holding([_set_by_files(item, field.item) for item in traced.value])
    if field.kind not in ("table", "map"):
        return traced
    table = {}
    for name, child in traced.value.items():
        if not child.is_built_in and (child_field := field.child(name)):
            kept = _set_by_files(child, child_field)
            # Keep an empty table only where it differs from an absent table.
            if kept.value != {} or field.kind == "map" or child_field.optional or child_field.kind == "map":
                table[name] = kept
    return traced.holding(table)
