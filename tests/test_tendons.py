import pytest
import warp as wp
from asset_reference import Twin
from asset_scenes import DT, FILES, SOLVERS, WORLDS, close, lab, run
from asset_writers import mirror, scatter
from file_scenes import env_of

from warpenv.assets import ArticulationCfg, Asset, writes
from warpenv.managers import EventTerm

BOTH = pytest.mark.parametrize("solver", SOLVERS)
INERTIA = 0.25


def wound(device, solver):
    """The bench, with the joint of its tendon at 0.1 rad, and a function that steps and gives that joint's torque."""
    env = lab(device, solver)
    bench = env.scene["bench"]
    (spool,), _ = bench.find_joints("spool")
    bench.write_joint_position_to_sim(0.1, joint_ids=[spool])

    def torque():
        run(env)
        return bench.data.joint_acc.torch[:, spool] * INERTIA

    return bench, torque


def test_names_and_parameters_are_those_of_each_assets_file(device):
    env = lab(device)
    robot, bench = env.scene["robot"], env.scene["bench"]
    assert (robot.fixed_tendon_names, bench.fixed_tendon_names) == (["cord", "strap"], ["spring"])
    assert robot.find_fixed_tendons(["s.*", "cord"]) == ([1, 0], ["strap", "cord"])
    close(robot.data.fixed_tendon_stiffness, [2, 1])
    close(robot.data.fixed_tendon_damping, [0.1, 0])
    close(robot.data.fixed_tendon_rest_length, 0)
    close(robot.data.fixed_tendon_pos_target, [0.8 * 0.2, 0])
    close(bench.data.fixed_tendon_stiffness, 40)


def test_length_and_velocity_match_c_mujoco(device):
    env = lab(device)
    robot = env.scene["robot"]
    scatter(env)
    for world in range(WORLDS):
        length, velocity = mirror(Twin(FILES / "robot.xml", DT, (0, 0, 0)), robot, world).tendons()
        close(robot.data.fixed_tendon_length.torch[world], length)
        close(robot.data.fixed_tendon_velocity.torch[world], velocity)


@BOTH
def test_stiffness_and_rest_length_act_in_their_own_worlds(solver, device):
    bench, torque = wound(device, solver)
    bench.set_fixed_tendon_stiffness([[10.0]], env_ids=[1])
    bench.set_fixed_tendon_rest_length([[0.3]], env_ids=[2])
    close(torque(), [-16, -4, 8, -16], 1e-3)


@BOTH
def test_an_edit_of_the_view_acts_once_the_properties_are_written(solver, device):
    bench, torque = wound(device, solver)
    close(torque(), -16, 1e-3)
    bench.write_joint_state_to_sim(0.1, 0.0)
    bench.data.fixed_tendon_stiffness.torch[3] = 10.0
    bench.write_fixed_tendon_properties_to_sim(env_ids=[3])
    close(torque(), [-16, -16, -16, -4], 1e-3)


def test_a_tendon_without_a_servo_takes_no_target(device):
    with pytest.raises(ValueError, match="<position> actuator"):
        lab(device).scene["bench"].set_fixed_tendon_position_target(0.1)


@wp.func
def pull(w: int, asset: Asset) -> None:
    writes.set_fixed_tendon_effort_target(asset, w, 0, 1.0)


def test_a_startup_event_may_not_set_a_tendons_force(tmp_path, device):
    (file := tmp_path / "winch.xml").write_text(
        '<mujoco><worldbody><body pos="0 0 1"><joint name="j"/><geom size="0.1"/></body></worldbody>'
        '<tendon><fixed name="t"><joint joint="j" coef="1"/></fixed></tendon>'
        '<actuator><motor tendon="t"/></actuator></mujoco>'
    )
    with pytest.raises(ValueError, match="undo"):
        env_of(device, ArticulationCfg(file), events={"pull": EventTerm(pull, "startup")})
