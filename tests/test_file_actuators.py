"""A file's own actuators act as in C MuJoCo, velocity limits bind, and every effort is reported."""

import numpy as np
import pytest
import torch
from file_scenes import chain_urdf, env_of, in_c, mjcf, row, run

import warpenv
from warpenv.assets import ArticulationCfg, DCMotorCfg, IdealPDActuatorCfg, ImplicitActuatorCfg
from warpenv.physics import RobotFile

BOTH = pytest.mark.parametrize("solver", ["fused", "mujoco"])
ARMS = {
    "servo": ("", '<position kp="20" kv="1" ctrlrange="-.5 .5"', "position", 3),
    "geared": ('ref="10"', '<position kp="5" kv="1" gear="-2" ctrlrange="-.2 .9"', "position", 3),
    "wheel": ("", '<velocity kv="1" ctrlrange="-1 1"', "velocity", 8),
    "slow": ("", '<position kp="20" kv="1" timeconst=".1"', "position", 0.7),
    "soft": ("", '<general dyntype="filter" dynprm=".05" gainprm="2" ctrlrange="-.3 .3"', "effort", 1),
    "carried": ('actuatorgravcomp="true"', '<motor ctrlrange="-.3 .3"', "effort", 0),
    "overloaded": ('actuatorgravcomp="true" actuatorfrcrange="-.4 .4"', "<motor", "effort", -0.1),
}
TENDONS = {
    "servo": ('<position kp="3" kv=".1" ctrlrange="-1 .5"', "position", 2),
    "motor": ('<motor gear="2" ctrlrange="-.1 .1"', "effort", 1),
    "filtered": ('<general dyntype="filter" dynprm=".1" gainprm="3" biastype="affine" biasprm="0 -3"', "position", 0.4),
}


def arm(name, place, joint=""):
    return f"""<body pos="0 {place} 1" gravcomp="{int("gravcomp" in joint)}">
        <joint name="{name}" axis="0 1 0" {joint}/><geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/></body>"""


def bench():
    bodies = [arm(name, place, joint) for place, (name, (joint, *_)) in enumerate(ARMS.items())]
    actuators = [f'{actuator} joint="{name}"/>' for name, (_, actuator, *_) in ARMS.items()]
    tendons = ""
    for place, (name, (actuator, *_)) in enumerate(TENDONS.items()):
        bodies += [arm(f"{name}{side}", -2 * place - side) for side in (1, 2)]
        tendons += f'<fixed name="{name}"><joint joint="{name}1" coef="1"/><joint joint="{name}2" coef="-.5"/></fixed>'
        actuators.append(f'{actuator} tendon="{name}"/>')
    return mjcf(
        f"<body>{''.join(bodies)}</body>", f"<tendon>{tendons}</tendon><actuator>{''.join(actuators)}</actuator>"
    )


@BOTH
def test_ranges_filters_tendons_and_gravity_compensation_match_c_mujoco(write, device, solver):
    env = env_of(device, ArticulationCfg(write(bench())), solver=solver)
    robot, ref = env.scene["asset0"], np.zeros(len(ARMS) + 2 * len(TENDONS))
    ref[1] = np.radians(10)
    for joint, (*_, part, value) in enumerate(ARMS.values()):
        getattr(robot, f"set_joint_{part}_target")(torch.tensor([[value]]).float(), joint_ids=[joint])
    for tendon, (_, part, value) in enumerate(TENDONS.values()):
        getattr(robot, f"set_fixed_tendon_{part}_target")(torch.tensor([[value]]).float(), fixed_tendon_ids=[tendon])
    run(env, 50)
    data = in_c(bench(), 50, [3, -9, 8, 0.7, 1, 0, -0.1, 2, 1, 0.4])
    np.testing.assert_allclose(row(robot.data.joint_pos) + ref, data.qpos, atol=1e-4)
    np.testing.assert_allclose(row(robot.data.applied_effort), data.qfrc_actuator, atol=1e-3)
    assert abs(data.qpos[5]) < 1e-9 < 0.3 < data.qpos[6]


def test_a_tasks_own_gains_replace_the_files_servo_and_keep_its_compensation(write, device):
    actuators = [ImplicitActuatorCfg("servo", stiffness=50.0, damping=2.0), IdealPDActuatorCfg("carried")]
    env = env_of(device, ArticulationCfg(write(bench()), actuators=actuators))
    env.scene["asset0"].set_joint_position_target(torch.tensor([[np.pi / 2]]), joint_ids=[0])
    run(env, 200)
    assert row(env.scene["asset0"].data.joint_pos)[[0, 5]] == pytest.approx([np.pi / 2, 0], abs=1e-3)


@BOTH
@pytest.mark.parametrize(
    "actuator",
    [
        ImplicitActuatorCfg(stiffness=400.0, damping=10.0),
        IdealPDActuatorCfg(stiffness=400.0, damping=3.0),
        DCMotorCfg(stiffness=400.0, damping=3.0),
    ],
    ids=lambda actuator: type(actuator).__name__,
)
def test_an_actuator_keeps_to_a_urdfs_velocity_limit(write, device, solver, actuator):
    source = RobotFile(write(chain_urdf("", "continuous", velocity=2), "arm.urdf"), fixed_base=True)
    env = env_of(device, ArticulationCfg(source, actuators=[actuator]), solver=solver, ground=False, dt=1 / 120)
    robot, speeds = env.scene["asset0"], []
    for target in (50.0, -50.0, 0.1):
        robot.set_joint_position_target(torch.tensor([[target]]))
        for _ in range(30):
            run(env, 1)
            speeds.append(row(robot.data.joint_vel)[0])
    assert np.abs(speeds).max() < 2.1
    assert speeds[5] > 1.9 and speeds[35] < -1.9


def test_a_joint_with_a_low_velocity_limit_still_holds_and_lifts_a_load(write, device):
    drive = ImplicitActuatorCfg(stiffness=4000.0, damping=20.0, effort_limit=1.0, velocity_limit=0.1)
    env = env_of(device, ArticulationCfg(write(mjcf(arm("lift", 0))), actuators=[drive]))
    robot = env.scene["asset0"]
    run(env, 100)
    assert row(robot.data.joint_pos) == pytest.approx([0], abs=1e-3)
    robot.set_joint_position_target(torch.tensor([[-1.0]]))
    run(env, 100)
    assert -0.105 < row(robot.data.joint_vel)[0] < -0.09


def test_reachs_wrists_keep_to_their_limits_under_random_actions(device):
    cfg = warpenv.make_cfg("Reach", num_envs=64, seed=0, device=device)
    cfg.scene["robot"].actuators[0].velocity_limit = 2.0
    env = warpenv.ManagerBasedEnv(cfg)
    env.reset()
    data, random, ratios = env.scene["robot"].data, torch.Generator().manual_seed(0), []
    for _ in range(50):
        env.step((2 * torch.rand(64, 6, generator=random) - 1).to(device))
        ratios.append(data.joint_vel.torch.abs() / data.joint_vel_limits.torch)
    wrists = torch.stack(ratios)[..., 4:]  # Gravity and the other joints' recoil can take the heavy links further.
    assert wrists.median() > 0.5 and wrists.max() < 1.05


def test_gains_that_cannot_be_stable_are_named(write, device):
    source = RobotFile(write(chain_urdf("", "continuous"), "arm.urdf"), fixed_base=True)

    def build(actuator):
        return env_of(device, ArticulationCfg(source, actuators=[actuator]), ground=False, dt=1 / 120)

    # The step is stable if 4 * 0.03 > 2 * dt * damping + dt^2 * stiffness, so up to a damping of 5.53.
    with pytest.raises(ValueError, match=r"gains of 'turn' cannot be stable at dt=0\.008333. Use ImplicitActuatorCfg"):
        build(IdealPDActuatorCfg(stiffness=400.0, damping=5.6))
    with pytest.raises(ValueError, match="more damping"):
        build(ImplicitActuatorCfg(stiffness=1800.0))
    env = build(IdealPDActuatorCfg(stiffness=400.0, damping=5.4))
    env.scene["asset0"].set_joint_position_target(torch.tensor([[0.01]]))
    run(env, 300)
    assert abs(row(env.scene["asset0"].data.joint_vel)[0]) < 1e-3
