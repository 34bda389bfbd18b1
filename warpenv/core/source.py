"""Python functions made from text."""

import hashlib
import linecache
import textwrap
from collections.abc import Mapping
from typing import Any

import warp as wp


def define(name: str, parameters: Mapping[str, Any], body: str, namespace: Mapping[str, Any]) -> Any:
    """A Python function whose source Warp can find."""
    signature = ", ".join(f"{parameter}: type_of_{parameter}" for parameter in parameters)
    source = f"def {name}({signature}):\n{textwrap.indent(body, '    ')}\n"
    filename = f"<warpenv {name} {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    scope = {"__name__": __name__, "wp": wp, **namespace, **{f"type_of_{p}": kind for p, kind in parameters.items()}}
    exec(compile(source, filename, "exec"), scope)
    return scope[name]
