"""Endurance checks for a GPU: `python scripts/soak.py [steps] [million] [cycles]`. Each raises if it fails."""

import argparse
import math
import time
import warnings

import torch
import warp as wp

from warpenv import ManagerBasedEnv, make_cfg


def used_mib() -> float:
    """This process's live device memory, in torch and in Warp."""
    if not torch.cuda.is_available():
        return 0.0
    torch.cuda.synchronize()
    return (torch.cuda.memory_allocated() + wp.get_mempool_used_mem_current("cuda")) / 2**20


def abuse(env: ManagerBasedEnv, steps: int) -> None:
    """Step under random actions. One world in ten gets huge ones, and one step in a hundred has NaN in some."""
    pool = torch.randn(101, env.num_envs, env.actions.size, device=env.device)
    pool[:, ::10] *= 1e20
    pool[0, ::97, 0] = math.nan
    largest, memory, start = torch.zeros((), device=env.device), [], time.perf_counter()
    for step in range(steps):
        obs, reward, _, _, info = env.step(pool[step % len(pool)])
        largest = torch.maximum(largest, torch.stack(torch._foreach_norm([obs, reward, info["final_obs"]], 1)).max())
        if step in (steps // 10, steps - 1):
            memory.append(used_mib())
    log = env.read_log()
    print(
        f"{steps * env.num_envs:,} steps of {env.num_envs:,} worlds in {time.perf_counter() - start:.1f} s; "
        f"finite: {bool(largest.isfinite())}; memory {memory[0]:.1f} -> {memory[-1]:.1f} MiB; "
        f"diverged {log['Diverged/count']:.0f}; overflowed {log['Overflow/count']:.0f}"
    )
    assert largest.isfinite() and memory[-1] <= memory[0] + 1 and not log["Overflow/count"]
    assert log["Diverged/count"] == len(pool[0, ::97]) * math.ceil(steps / len(pool)), "only NaN actions end a world"


def steps(scale: float) -> None:
    """A billion Ant steps."""
    worlds = math.ceil(65536 * math.sqrt(scale))
    abuse(ManagerBasedEnv(make_cfg("Ant", num_envs=worlds)), math.ceil(1e9 * scale / worlds))


def million(scale: float) -> None:
    """A million Cartpoles at once."""
    abuse(ManagerBasedEnv(make_cfg("Cartpole", num_envs=math.ceil(1e6 * scale))), 400)


def cycles(scale: float) -> None:
    """Make and close an Ant env 20 times, while a Cartpole env in the same process keeps stepping."""
    worlds = math.ceil(4096 * scale)
    other, memory = ManagerBasedEnv(make_cfg("Cartpole", num_envs=worlds)), []
    for _ in range(20):
        env = ManagerBasedEnv(make_cfg("Ant", num_envs=worlds))
        assert all(each.step(each.actions.action)[0].isfinite().all() for each in (env, other))
        peak = used_mib()
        env.close()
        memory.append(used_mib())
    print(f"20 cycles; memory {peak:.1f} MiB with the env, {memory[0]:.1f} -> {memory[-1]:.1f} MiB after closing")
    assert memory[-1] <= memory[0] + 1 and other.common_step_counter == 20


if __name__ == "__main__":
    checks = {check.__name__: check for check in (steps, million, cycles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(checks), help=f"any of {', '.join(checks)}")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full size, for a quick run")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Some worlds were ended")
    wp.config.log_level = wp.LOG_WARNING
    for name in arguments.names:
        checks[name](arguments.scale)
