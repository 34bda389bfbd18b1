"""Time Ant's whole env step on a CPU beside C MuJoCo's bare `rollout` on as many cores, and print it as JSON.

python scripts/bench_cpu.py --num-envs 1024
"""

import json
import time
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import torch
import tyro
import warp as wp
from mujoco import rollout

import warpenv

DECIMATION, STEPS, ROUNDS = 2, 60, 7


def main(num_envs: int = 1024, cores: int = torch.get_num_threads()) -> None:
    """Both get random actions of the same torque. They take turns, and each keeps its median round."""
    wp.config.log_level = wp.LOG_WARNING
    torch.set_num_threads(cores)
    env = gymnasium.make_vec("WarpEnv/Ant-v0", num_envs=num_envs, device="cpu")
    env.reset(seed=0)
    actions = torch.rand((STEPS, num_envs, 8), generator=torch.Generator().manual_seed(0)) * 2 - 1

    mj = mujoco.MjModel.from_xml_path(str(Path(warpenv.__file__).parent / "envs" / "robots" / "ant.xml"))
    datas = [mujoco.MjData(mj) for _ in range(cores)]
    datas[0].qpos[2], datas[0].qpos[7:] = 0.5, np.array([0, 1, 0, -1, 0, -1, 0, 1]) * np.pi / 4
    start = np.empty(mujoco.mj_stateSize(mj, mujoco.mjtState.mjSTATE_FULLPHYSICS))
    mujoco.mj_getState(mj, datas[0], start, mujoco.mjtState.mjSTATE_FULLPHYSICS)
    controls = np.repeat(0.5 * actions.double().numpy().transpose(1, 0, 2), DECIMATION, axis=1)

    def ours() -> None:
        for action in actions:
            env.step(action)

    def theirs() -> None:
        rollout.rollout(mj, datas, start, controls)

    seconds = np.empty((ROUNDS, 2))
    for round_ in range(ROUNDS):
        for side, run in enumerate((ours, theirs)):
            before = time.perf_counter()
            run()
            seconds[round_, side] = time.perf_counter() - before
    env_rate, rollout_rate = (num_envs * STEPS / np.median(seconds, axis=0)).tolist()
    result = {"num_envs": num_envs, "cores": cores, "env_steps_per_s": round(env_rate)}
    print(json.dumps(result | {"rollout_steps_per_s": round(rollout_rate), "ratio": round(env_rate / rollout_rate, 2)}))


if __name__ == "__main__":
    tyro.cli(main)
