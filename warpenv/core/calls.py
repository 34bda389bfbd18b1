"""What a Warp function calls, as Warp itself resolves it. How a call is spelled makes no difference."""

import functools

import warp as wp


@functools.cache
def calls(function: wp.Function) -> frozenset[wp.Function]:
    """The function, and every function written in Warp that it reaches."""
    found = {function}
    for overload in (*function.user_overloads.values(), *function.user_templates.values()):
        # Warp hashes these same references to decide whether a cached kernel still fits its source.
        for callee in (*overload.adj.get_references()[2], *overload.adj.resolved_static_expressions.values()):
            if isinstance(callee, wp.Function) and not callee.is_builtin() and callee is not function:
                found |= calls(callee)
    return frozenset(found)
