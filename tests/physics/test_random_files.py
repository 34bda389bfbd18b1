"""Through the env, each asset of a random scene moves as its own file does in C MuJoCo, or is refused by name.

`WARPENV_SCENES=0:200 pytest tests/physics/test_random_files.py` runs the long form.
"""

import os
import re

import mujoco
import numpy as np
import pytest
import random_files
import torch
from file_scenes import env_of, row, run

from warpenv.assets import ArticulationCfg
from warpenv.physics import RobotFile

SEEDS = range(*map(int, os.getenv("WARPENV_SCENES", "0:4").split(":")))
DT, STEPS = 0.002, 60
TENDON = mujoco.mjtTrn.mjTRN_TENDON
REFUSALS = "starts .* inside the ground"


def make_env(files, write, device, solver):
    assets = []
    for index, file in enumerate(files):
        path = write(file.text, f"{index}.{file.suffix}")
        source = RobotFile(path, getattr(file, "fixed_base", None), root=file.root if file.has_rival else None)
        assets.append(ArticulationCfg(source, pos=file.pos))
    return env_of(device, *assets, dt=DT, solver=solver)


def command(asset, mj, data, rng):
    """Give both the same random controls, some beyond their ranges, and start the filters from the default targets."""
    data.ctrl[:] = rng.uniform(-2, 2, mj.nu)
    scalar = np.flatnonzero(mj.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)).tolist()
    mujoco.mj_forward(mj, data)
    for actuator, (target, gear) in enumerate(zip(mj.actuator_trnid[:, 0], mj.actuator_gear[:, 0], strict=True)):
        push, bias = mj.actuator_gainprm[actuator, 0] * data.ctrl[actuator], mj.actuator_biasprm[actuator]
        part = "position" if bias[1] else "velocity" if bias[2] else "effort"
        value = -(push + bias[0]) / (bias[1] or bias[2]) / gear if bias[1:3].any() else push * gear
        if mj.actuator_dyntype[actuator] and bias[1]:
            resting = -bias[0] - bias[1] * data.actuator_length[actuator]
            data.act[mj.actuator_actadr[actuator]] = resting / mj.actuator_gainprm[actuator, 0]
        if mj.actuator_trntype[actuator] == TENDON:
            getattr(asset, f"set_fixed_tendon_{part}_target")(torch.tensor([[value]]), fixed_tendon_ids=[target])
        else:
            value -= mj.qpos0[mj.jnt_qposadr[target]] * (part == "position")
            getattr(asset, f"set_joint_{part}_target")(torch.tensor([[value]]), joint_ids=[scalar.index(target)])


def twin(file, asset, ground, rng):
    """The file alone in C MuJoCo, in the env's default pose. Returns it with the order of the asset's bodies."""
    mj = mujoco.MjModel.from_xml_string(file.meaning)
    mj.opt.timestep, mj.opt.integrator, mj.opt.tolerance = DT, mujoco.mjtIntegrator.mjINT_IMPLICITFAST, 1e-12
    data, root = mujoco.MjData(mj), mj.body(file.root).id
    bodies = [root, *(body for body in range(1, mj.nbody) if body != root)]
    assert asset.body_names[0] == file.root
    np.testing.assert_allclose(row(asset.data.body_mass), mj.body_mass[bodies], rtol=1e-5)
    start, (lower, upper) = asset.data.joint_pos.torch, asset.data.joint_pos_limits.torch.unbind(-1)
    asset.write_joint_position_to_sim(start.clamp(lower + 1e-4, upper - 1e-4))  # At a limit, rounding would decide.
    data.qpos[mj.jnt_qposadr[mj.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)]] += row(asset.data.joint_pos)
    if file.floor is None:
        mj.geom_pos[0, 2] = ground
        mj.geom_sameframe[0] = 0
        if mj.body_dofnum[root] == 6 and file.pos is None:  # Set down on the ground, it would only graze it.
            pose = asset.data.root_link_pose_w.torch.clone()
            pose[:, 2] -= 1e-3
            asset.write_root_pose_to_sim(pose)
            data.qpos[mj.jnt_qposadr[mj.body_jntadr[root]] + 2] = row(asset.data.root_link_pose_w)[2]
    command(asset, mj, data, rng)
    return mj, data, bodies


@pytest.mark.filterwarnings("ignore:This scene runs on the slower")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_scene_follows_c_mujoco_or_is_refused_by_name(seed, write, device):
    files, rng = random_files.scene(seed), np.random.default_rng(seed)
    solver = "mujoco" if seed % 4 == 3 else "auto"
    if unsupported := [file.refused for file in files if file.refused]:
        with pytest.raises(ValueError, match="|".join([*unsupported, REFUSALS])):
            make_env(files, write, device, solver)
        return
    try:
        env = make_env(files, write, device, solver)
    except ValueError as error:
        assert re.search(REFUSALS, str(error))
        return
    floors = {file.floor for file in files} - {None}
    ground = floors.pop() if len(floors) == 1 else 0.0
    twins = [twin(file, asset, ground, rng) for file, asset in zip(files, env.scene.values(), strict=True)]
    run(env, STEPS)
    for file, asset, (mj, data, bodies) in zip(files, env.scene.values(), twins, strict=True):
        mujoco.mj_step(mj, data, STEPS)
        effort = data.qfrc_actuator[mj.jnt_dofadr[mj.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)]]
        mujoco.mj_kinematics(mj, data)
        lift = [0, 0, 0 if file.floor is None else ground - file.floor]
        np.testing.assert_allclose(row(asset.data.body_link_pose_w)[:, :3], data.xpos[bodies] + lift, atol=2e-4)
        turns = np.abs((row(asset.data.body_link_pose_w)[:, 3:] * np.roll(data.xquat[bodies], -1, axis=1)).sum(axis=1))
        np.testing.assert_allclose(turns, 1, atol=2e-6)
        np.testing.assert_allclose(row(asset.data.applied_effort), effort, atol=1e-2)
