"""Whatever the reset events do, an episode starts with its joints within their limits and their equalities."""

import mujoco
import numpy as np
import pytest
import torch
import warp as wp

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.assets import ArticulationCfg, Asset, writes
from warpenv.managers import ActionTerm, EventTerm, ObservationGroup, ObservationTerm

# The chain's equalities come in the wrong order, and `short` has less room than its leader would give it.
JOINTS = {"leader": "-1 1", "mirror": "-2 2", "curved": "-3 3", "short": "-0.4 1.5", "held": "-1 1", "lone": "-1 1"}
LINKS = "".join(
    f'<body pos="{n} 0 1"><joint name="{name}" range="{limits}" ref="{0.1 * (name == "mirror")}"/>'
    '<geom size=".1" pos=".2 0 0" contype="0" conaffinity="0"/></body>'
    for n, (name, limits) in enumerate(JOINTS.items())
)
HAND = f"""<mujoco><compiler angle="radian"/><option gravity="0 0 0"/><worldbody><body>{LINKS}</body></worldbody>
<equality>
  <joint joint1="short" joint2="mirror" polycoef="0 2 0 0 0"/>
  <joint joint1="curved" joint2="mirror" polycoef="0.2 0.5 1 0 -0.3"/>
  <joint joint1="mirror" joint2="leader" polycoef="0.1 -1 0 0 0"/>
  <joint joint1="held" polycoef="0.3 0 0 0 0"/>
</equality></mujoco>"""


@wp.func
def place(w: int, asset: Asset, joint: int, position: float = 0.0) -> None:
    writes.write_joint_position(asset, w, joint, position)


@pytest.fixture(scope="module")
def env(device, tmp_path_factory):
    file = tmp_path_factory.mktemp("hand") / "hand.xml"
    file.write_text(HAND)
    limits = {"joints": "lone", "lower_limit_range": (0.0, 0.0), "operation": "add"}
    cfg = EnvCfg(
        scene={"hand": ArticulationCfg(file)},
        actions={"torque": ActionTerm(mdp.JointEffortAction)},
        observations={"policy": ObservationGroup({"q": ObservationTerm(mdp.joint_pos)})},
        events={
            "scatter": EventTerm(mdp.reset_joints_by_offset, position_range=(-1, 1), velocity_range=(-2, 2)),
            "place": EventTerm(place, joints="lone"),
            "limits": EventTerm(mdp.randomize_joint_parameters, **limits),
        },
        num_envs=64,
        device=device,
        seed=0,
    )
    return ManagerBasedEnv(cfg)


def test_followers_start_with_their_leaders_and_within_their_own_limits(env):
    env.reset(seed=0)
    model, hand = mujoco.MjModel.from_xml_string(HAND), env.scene["hand"].data
    data = mujoco.MjData(model)
    positions, velocities = hand.joint_pos.torch.cpu().numpy(), hand.joint_vel.torch.cpu().numpy()
    for position, velocity, bodies in zip(positions, velocities, hand.body_quat_w.torch.cpu().numpy(), strict=True):
        data.qpos, data.qvel = model.qpos0 + position, velocity
        mujoco.mj_forward(model, data)
        assert data.ne == 4 and np.abs(data.efc_pos).max() < 1e-5 and np.abs(data.efc_vel[:4]).max() < 1e-5
        assert bodies == pytest.approx(data.xquat[1:, [1, 2, 3, 0]], abs=1e-5)
    assert [positions[:, 0].min(), positions[:, 0].max()] == pytest.approx([-0.65, 0.3], abs=1e-5)
    assert len(np.unique(positions[:, 0].round(4))) > 20


@pytest.mark.parametrize(("position", "raised_by", "expected"), [(0.5, 0.0, 0.5), (3.0, 0.0, 1.0), (0.0, 1.4, 0.4)])
def test_a_joint_starts_within_its_limits_whichever_of_the_two_an_event_moved(env, position, raised_by, expected):
    env.events["place"].set(position=position)
    env.events["limits"].set(lower_limit_range=(raised_by, raised_by))
    obs, _ = env.reset()
    assert torch.allclose(obs[:, 5], torch.tensor(expected))
