"""Write a policy, and all that is needed to drive a robot with it, into one folder."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from warpenv.assets.members import load_members
from warpenv.env import ManagerBasedEnv
from warpenv.physics.building.files import save_source
from warpenv.rl.archive.reads import absolute
from warpenv.rl.archive.robots import flatten_usd
from warpenv.rl.metadata import deployment
from warpenv.rl.run import write_json
from warpenv.rl.trainers import Trainer
from warpenv.terrain.mjcf import save_terrain

FORMAT_VERSION = 2


def export_policy(env: ManagerBasedEnv, trainer: Trainer, origin: dict[str, Any], folder: Path) -> None:
    """Create `folder`, whole or not at all, with `policy.onnx`, `policy.pt2`, `metadata.json` and the assets.

    The metadata is `origin`, which says where the policy comes from, its inputs and outputs, and the env's description.
    """
    if folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty, and an export never overwrites: remove it or choose another")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        staging = Path(scratch, "export")
        staging.mkdir()
        module, groups = trainer.exportable()
        with warnings.catch_warnings(action="ignore"):  # The exporter warns of torch's own internals.
            _write_policy(module, staging / "policy")
        members, motors = load_members(env.cfg.scene)
        interface = deployment(env, members, motors)
        for index, member in enumerate(members):
            asset = interface["assets"][member.name]
            saved = save_source(member.source, staging / f"asset_{index}", member.part.apart())
            if saved.suffix in (".usd", ".usda", ".usdc"):
                flatten_usd(absolute(asset["file"]), saved)
            asset["file"] = saved.name
        if env.terrain:
            save_terrain(env.terrain, staging / interface["terrain"]["file"])
        policy = {"inputs": list(module.input_names), "outputs": list(module.output_names), "input_groups": groups}
        write_json(
            staging / "metadata.json", {"format_version": FORMAT_VERSION, **origin, "policy": policy, **interface}
        )
        staging.rename(folder)


def _write_policy(module: Any, stem: Path) -> None:
    """Write two self-contained files that take any batch size, or one world if the policy is recurrent."""
    inputs, shapes = module.get_dummy_inputs(), None
    if not getattr(module, "is_recurrent", False):
        inputs = tuple(torch.cat([example, example]) for example in inputs)  # A size of 1 would be taken as fixed.
        batch, collection = torch.export.Dim("batch"), torch.export.ShapesCollection()
        for example in inputs:
            collection[example] = {0: batch}
        shapes = collection.dynamic_shapes(module, inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.export.export(module, inputs, dynamic_shapes=shapes)
    torch.export.save(program, stem.with_suffix(".pt2"))
    torch.onnx.export(
        program,
        f=stem.with_suffix(".onnx"),
        input_names=list(module.input_names),
        output_names=list(module.output_names),
        dynamic_shapes=shapes,
        opset_version=18,
        external_data=False,
        verbose=False,
    )
