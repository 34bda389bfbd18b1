"""Each mask writer, called eagerly with half of the envs selected, beside torch code that turns the mask into ids."""

import functools
from typing import Any

import newton
import torch

from warpenv.cli.benchmarks import timing
from warpenv.env import ManagerBasedEnv

CALLS = 300
_WRITERS = {
    "write_root_link_pose_to_sim": ["root_link_pose_w"],
    "write_root_com_pose_to_sim": ["root_com_pose_w"],
    "write_root_com_velocity_to_sim": ["root_com_vel_w"],
    "write_root_link_velocity_to_sim": ["root_link_vel_w"],
    "write_joint_state_to_sim": ["joint_pos", "joint_vel"],
    "write_joint_position_to_sim": ["joint_pos"],
    "write_joint_velocity_to_sim": ["joint_vel"],
    "set_joint_position_target": ["joint_pos_target"],
    "set_joint_velocity_target": ["joint_vel_target"],
    "set_joint_effort_target": ["joint_effort_target"],
    "write_joint_stiffness_to_sim": ["joint_stiffness"],
    "write_joint_damping_to_sim": ["joint_damping"],
    "write_joint_armature_to_sim": ["joint_armature"],
    "write_joint_friction_coefficient_to_sim": ["joint_friction_coeff"],
    "write_joint_position_limit_to_sim": ["joint_pos_limits"],
    "write_joint_velocity_limit_to_sim": ["joint_vel_limits"],
    "write_joint_effort_limit_to_sim": ["joint_effort_limits"],
    "set_masses": ["body_mass"],
    "set_coms": ["body_com_pos_b"],
    "set_inertias": ["body_inertia"],
    "set_friction": ["body_friction"],
    "set_fixed_tendon_stiffness": ["fixed_tendon_stiffness"],
    "set_fixed_tendon_damping": ["fixed_tendon_damping"],
    "set_fixed_tendon_position_limit": ["fixed_tendon_pos_limits"],
    "set_fixed_tendon_rest_length": ["fixed_tendon_rest_length"],
}


def run(env: ManagerBasedEnv) -> dict[str, Any]:
    """The ids version only copies the rows. The writer also updates what depends on them, such as body poses."""
    asset = next(iter(env.scene.values()))
    mask = torch.arange(env.num_envs, device=env.device) % 2 == 0
    floating = env.sim.model.joint_type[:1].numpy()[0] == newton.JointType.FREE

    def timed(call: Any) -> float:
        call()
        return timing.microseconds(lambda _: call(), range(CALLS), env.device)

    def by_ids(targets: list[torch.Tensor], data: list[torch.Tensor]) -> None:
        ids = mask.nonzero().flatten()
        for target, values in zip(targets, data, strict=True):
            target[ids] = values[ids]

    results: dict[str, Any] = {"torch_op_us": timed(mask.float().clone), "writers": {}}
    print(f"  one torch op {results['torch_op_us']:10.1f} us\n  {'us per call':<42}{'mask':>8}{'ids':>8}")
    for name, fields in _WRITERS.items():
        data = [getattr(asset.data, field).torch.clone() for field in fields if hasattr(type(asset), name)]
        if data and data[0].numel() and (floating or "root" not in name):
            ours = timed(functools.partial(getattr(asset, name), *data, env_mask=mask))
            theirs = timed(functools.partial(by_ids, [values.clone() for values in data], data))
            results["writers"][name] = {"mask_us": ours, "ids_us": theirs}
            print(f"  {name:<42}{ours:8.1f}{theirs:8.1f}")
    return results
