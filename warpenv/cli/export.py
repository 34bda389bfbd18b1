"""`warpenv export`."""

import contextlib
from pathlib import Path
from typing import Any


def export(run_dir: Path, /, *, out: Path | None = None, checkpoint: int | None = None) -> dict[str, Any]:
    """Write a policy as ONNX and TorchScript, with its normaliser, its robot file and metadata.json.

    Args:
        run_dir: A folder made by `warpenv train`.
        out: A new or empty folder. Unless given, RUN_DIR/export_N for checkpoint N.
        checkpoint: The N of a model_N.pt. Unless given, the latest.
    """
    from warpenv.env import ManagerBasedEnv
    from warpenv.rl.export import export_policy
    from warpenv.rl.loading import check_edits, restore_trainer, run_cfg
    from warpenv.rl.run import Run

    run = Run.open(run_dir)
    cfg = run_cfg(run, num_envs=1)
    cfg.device = None  # The run may come from a machine with other devices.
    with contextlib.closing(ManagerBasedEnv(cfg)) as env:
        check_edits(run, env, same_robot=True)
        trainer, iteration = restore_trainer(run, env, checkpoint)
        folder = (out or run.path / f"export_{iteration}").resolve()
        origin = {"task": run.config.task, "trainer": run.config.trainer, "checkpoint": iteration}
        export_policy(env, trainer, origin, folder)
    print(f"Wrote {', '.join(sorted(file.name for file in folder.iterdir()))} in {folder}")
    files = {"onnx": "policy.onnx", "torchscript": "policy.pt", "metadata": "metadata.json"}
    return {"export_dir": str(folder)} | {key: str(folder / name) for key, name in files.items()}
