"""Compile CPU kernels without optimisation, unless they have many worlds to step.

Most tests take a few steps of a kernel of their own. Unoptimised, it compiles 4 times as fast and runs 100 times as
slowly. Commands that tests run in other processes get the kernels that users get.
"""

import warp as wp

from warpenv.core.launch import WorldLaunch

FEW_WORLDS = 16
optimise = None
"""Overrules that count. It is set for each test from its `optimised` marker."""


def install():
    wp.config.optimization_level = 0
    record = WorldLaunch.__init__

    def record_at_its_level(launch, kernel, worlds, *args, **options):
        pays = worlds > FEW_WORLDS if optimise is None else optimise
        if pays or "fused_sync" in kernel.key:  # All scenes share that one.
            wp.set_module_options({"optimization_level": 2}, kernel.module)
        record(launch, kernel, worlds, *args, **options)

    WorldLaunch.__init__ = record_at_its_level
