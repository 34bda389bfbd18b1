"""`warpenv export`."""

import contextlib
from pathlib import Path
from typing import Any

import tyro


def export(
    run_dir: Path,
    /,
    *,
    out: Path | None = None,
    checkpoint: int | None = None,
    edited_task: str | None = None,
    trust: tyro.conf.FlagCreatePairsOff[bool] = False,
) -> dict[str, Any]:
    """Write a policy as ONNX and a torch program, with its normaliser, its robot file and metadata.json.

    Args:
        run_dir: A folder made by `warpenv train`.
        out: A new or empty folder. Unless given, RUN_DIR/export_N for checkpoint N.
        checkpoint: The N of a model_N.pt. Unless given, the latest.
        edited_task: Use this task, as its files have it now, in place of the copy in the run folder.
        trust: Approve the run folder's code, if you did not train it yourself.
    """
    from warpenv.env import ManagerBasedEnv
    from warpenv.rl.export import export_policy
    from warpenv.rl.loading import RunTask, restore_trainer
    from warpenv.rl.run import Run

    run = Run.open(run_dir)
    iteration, _ = run.checkpoint(checkpoint)
    opened = RunTask(run, iteration, edited=edited_task, trusted=trust)
    cfg = opened.cfg(num_envs=1)
    cfg.device = None  # The run may come from a machine with other devices.
    with opened.task.running(), contextlib.closing(ManagerBasedEnv(cfg)) as env:
        opened.check(env, same_robot=True)
        trainer, _ = restore_trainer(run, env, iteration)
        folder = (out or run.path / f"export_{iteration}").resolve()
        origin = {"task": opened.task.name, "trainer": run.config.trainer, "checkpoint": iteration}
        export_policy(env, trainer, origin, folder)
    print(f"Wrote {', '.join(sorted(file.name for file in folder.iterdir()))} in {folder}")
    files = {"onnx": "policy.onnx", "torch": "policy.pt2", "metadata": "metadata.json"}
    return {"export_dir": str(folder)} | {key: str(folder / name) for key, name in files.items()}
