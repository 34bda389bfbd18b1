import dataclasses

import numpy as np
import pytest
import torch
from asset_scenes import DT, FILES, SOLVERS, TABLE, WORLDS, close, host, lab, lab_cfg, run

from warpenv import ManagerBasedEnv
from warpenv.assets import ArticulationCfg, DCMotorCfg, IdealPDActuatorCfg, ImplicitActuatorCfg

BOTH = pytest.mark.parametrize("solver", SOLVERS)
INERTIA, KP, KD, LIMIT = 0.25, 20.0, 2.0, 6.0


class Rotor:
    """One joint of the bench."""

    def __init__(self, env, name):
        self.env, self.bench = env, env.scene["bench"]
        self.ids = self.bench.find_joints(name)[0]

    def write(self, method, *values):
        columns = [torch.as_tensor(value).float().expand(self.env.num_envs)[:, None] for value in values]
        getattr(self.bench, method)(*columns, joint_ids=self.ids)

    def read(self, name):
        return host(getattr(self.bench.data, name))[:, self.ids[0]]

    def torque(self):
        """What the next step's change of velocity shows."""
        before = self.read("joint_vel")
        run(self.env)
        return (self.read("joint_vel") - before) / DT * INERTIA


@BOTH
@pytest.mark.parametrize("name", ["implicit", "pd"])
def test_pd_terms_and_feed_forward_add_up_within_the_limit(name, solver, device):
    rotor = Rotor(lab(device, solver), name)
    for _ in range(10):
        q, qd, target, speed, effort = (torch.rand(5, WORLDS).double() - 0.5) * torch.tensor([1, 4, 1, 4, 10])[:, None]
        rotor.write("write_joint_state_to_sim", q, qd)
        rotor.write("set_joint_position_target", target)
        rotor.write("set_joint_velocity_target", speed)
        rotor.write("set_joint_effort_target", effort)
        wanted = KP * (target - q) + KD * (speed - qd) + effort
        applied = wanted.clamp(-LIMIT, LIMIT)
        # An implicit drive's damping acts on the velocity at the end of the step.
        share = torch.where((applied == wanted) & (name == "implicit"), INERTIA / (INERTIA + DT * KD), 1.0)
        close(rotor.torque(), applied * share, 1e-3)
        close(rotor.read("computed_effort"), wanted, 1e-4)
        close(rotor.read("applied_effort"), applied, 1e-4)


@BOTH
@pytest.mark.parametrize("name", ["implicit", "pd"])
@pytest.mark.parametrize("damping", [0.0, 10.0])
def test_the_effort_limit_binds_feed_forward(name, damping, solver, device):
    rotor = Rotor(lab(device, solver), name)
    rotor.write("write_joint_damping_to_sim", damping)
    rotor.write("write_joint_effort_limit_to_sim", [6, 6, 3, 0])
    rotor.write("set_joint_effort_target", [100, -100, 100, 100])
    run(rotor.env, 3)
    close(rotor.read("joint_acc"), [24, -24, 12, 0], 1e-3)


@BOTH
def test_an_implicit_drive_settles_when_one_step_at_its_limit_would_overshoot(solver, device):
    rotor = Rotor(lab(device, solver), "implicit")
    rotor.write("write_joint_stiffness_to_sim", 1e6)
    rotor.write("write_joint_damping_to_sim", [2e4, 2e4, 1e4, 1e4])
    rotor.write("write_joint_effort_limit_to_sim", [1e4, 1e5, 2e4, 5e3])
    rotor.write("set_joint_position_target", [0.1, 1.0, -0.5, -0.1])
    torques = torch.stack([rotor.torque() for _ in range(60)])
    assert (torques.abs() <= rotor.read("joint_effort_limits") * 1.001).all()
    close(rotor.read("joint_pos"), [0.1, 1.0, -0.5, -0.1], 1e-3)
    close(rotor.read("joint_vel"), 0, 1e-2)


@BOTH
def test_gains_written_to_an_explicit_actuator_act_once(solver, device):
    rotor = Rotor(lab(device, solver), "pd")
    rotor.write("write_joint_stiffness_to_sim", [0, 4, 8, 0])
    rotor.write("write_joint_damping_to_sim", [0, 0, 1, 3])
    rotor.write("write_joint_state_to_sim", 0.0, 1.0)
    close(rotor.torque(), [0, 1, 1, -3], 1e-3)


@BOTH
@pytest.mark.parametrize("name", ["implicit", "pd"])
def test_an_actuator_only_brakes_beyond_its_velocity_limit(name, solver, device):
    rotor = Rotor(lab(device, solver), name)
    rotor.write("write_joint_damping_to_sim", 0.0)
    rotor.write("write_joint_velocity_limit_to_sim", 2.0)
    rotor.write("write_joint_velocity_to_sim", [1.9, 2.1, 2.1, -2.1])
    rotor.write("set_joint_effort_target", [3, 3, -3, -3])
    close(rotor.torque(), [3, 0, -3, 0], 1e-3)


def test_a_dc_motor_follows_its_torque_speed_curve(device):
    rotor, stall, top = Rotor(lab(device, num_envs=64), "dc"), 9.0, 10.0
    speed, effort = torch.linspace(-25, 25, 64).double(), 10 * torch.randn(64).double()
    rotor.write("write_joint_velocity_to_sim", speed)
    rotor.write("set_joint_effort_target", effort)
    share = speed.clamp(-top * (1 + LIMIT / stall), top * (1 + LIMIT / stall)) / top
    expected = effort.clamp((stall * (-1 - share)).clamp(min=-LIMIT), (stall * (1 - share)).clamp(max=LIMIT))
    close(rotor.torque(), expected, 1e-3)


def test_an_effort_table_is_linear_inside_and_constant_outside(device):
    rotor = Rotor(lab(device, num_envs=64), "table")
    angle, sign = (torch.arange(64) - 32) / 16, (-1) ** torch.arange(64)
    rotor.write("write_joint_position_to_sim", angle)
    rotor.write("set_joint_effort_target", 100 * sign)
    limit = np.interp(angle, *zip(*sorted(TABLE), strict=True)).clip(max=9)
    close(rotor.torque(), sign * torch.tensor(limit), 1e-3)


def lags(rotor):
    """Command 1, 2, 3, ... and return by how many steps each world's torque follows."""
    torques = []
    for step in range(1, 9):
        rotor.write("set_joint_effort_target", step)
        torques.append(rotor.torque())
    found = (8 - torques[-1]).round()
    close(torch.stack(torques), (torch.arange(1, 9)[:, None] - found).clamp(min=1), 1e-3)
    return found


def test_a_delay_is_drawn_per_world_at_reset_and_never_reaches_before_it(device):
    env = lab(device, num_envs=64)
    first = lags(Rotor(env, "late"))
    env.reset()
    second = lags(Rotor(env, "late"))
    assert set(first.tolist()) == set(second.tolist()) == {0, 1, 2, 3}
    assert (first != second).sum() > 32


@BOTH
def test_a_delay_counts_physics_steps_and_holds_back_an_implicit_drive(solver, device):
    rotor = Rotor(lab(device, solver, decimation=4), "lagged")
    run(rotor.env)
    rotor.write("set_joint_position_target", 1.0)
    run(rotor.env)
    kick = KP / INERTIA * DT
    close(rotor.read("joint_vel"), kick + kick * (1 - kick * DT))


@BOTH
@pytest.mark.parametrize("name", ["implicit", "pd"])
@pytest.mark.filterwarnings("ignore:Some worlds were ended")
def test_a_nan_target_ends_its_world_alone(name, solver, device):
    rotor = Rotor(lab(device, solver), name)
    rotor.write("set_joint_position_target", [np.nan] + [0.0] * (WORLDS - 1))
    run(rotor.env)
    assert rotor.env.outputs.terminated.tolist() == [True] + [False] * (WORLDS - 1)
    assert rotor.env.read_log()["Diverged/count"] == 1


@pytest.mark.parametrize(
    ("actuators", "message"),
    [
        ({"all": ImplicitActuatorCfg()}, "actuators is a list"),
        ([ImplicitActuatorCfg("knee")], "Valid choices: swing, flap"),
        ([ImplicitActuatorCfg(), DCMotorCfg("flap")], "Two actuators drive the joint 'flap'"),
        ([ImplicitActuatorCfg(stiffness={"swing": 1})], "no value for the joint flap"),
        ([ImplicitActuatorCfg(damping=-1)], "damping must be"),
        ([ImplicitActuatorCfg(delay=2)], r"\(least, most\)"),
        ([ImplicitActuatorCfg(delay=(3, 2))], "greatest delay"),
        ([ImplicitActuatorCfg(delay=(0, 10**9))], "to 1000"),
        ([DCMotorCfg(saturation_effort=0)], "saturation_effort"),
        ([DCMotorCfg(effort_limit=1.0)], "needs a velocity_limit"),
        ([IdealPDActuatorCfg(effort_table=[(0, 1), (0, 2)])], "position 0 twice"),
        ([IdealPDActuatorCfg(effort_table=[(np.nan, 1)])], "position in effort_table"),
        ([IdealPDActuatorCfg(effort_table=[(0, -1)])], "limit in effort_table"),
    ],
)
def test_a_wrong_actuator_is_refused(actuators, message, device):
    scene = {"gate": ArticulationCfg(FILES / "gate.xml", actuators=actuators)}
    with pytest.raises((TypeError, ValueError), match=rf"scene\['gate'\].*{message}"):
        ManagerBasedEnv(dataclasses.replace(lab_cfg(), device=device, scene=scene))
