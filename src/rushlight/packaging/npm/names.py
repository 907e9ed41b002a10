"""npm's rules for the name of a package."""

import re

from rushlight.errors import Error

_LONGEST = 214
# Node imports its own module of such a name, whatever is installed. Its later ones need the prefix "node:".
_CORE_MODULES = (
    "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain "
    "events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl "
    "stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib"
)


def package_name(build_name: str, scope: str | None) -> str:
    """npm allows no capitals. A build's name has no other character that it refuses."""
    name = build_name.lower()
    if scope is None:
        if name == "node_modules" or name in _CORE_MODULES.split():
            raise Error(
                f"Node keeps the name {name!r} for itself, so no program could import the package: give it a scope "
                f"with `--id @example`, which makes it @example/{name}, or build with another --name"
            )
        return name
    if not re.fullmatch(r"@[a-z0-9][a-z0-9._-]*", scope):
        raise Error(
            f"for npm, --id is a scope, as in @example, and not {scope!r}: after the @ it has lowercase letters and "
            "digits, and then also any of . _ -"
        )
    if len(scoped := f"{scope}/{name}") > _LONGEST:
        raise Error(f"npm allows {_LONGEST} characters in a name, and {scoped} has {len(scoped)}: shorten --id")
    return scoped
