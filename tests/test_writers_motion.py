"""Writers are judged here by the motion that follows, never by reading back."""

import newton
import numpy as np
import pytest
import warp as wp
from asset_reference import Twin
from asset_scenes import DAMPING, DT, EARTH, FILES, SOLVERS, STIFFNESS, G, close, everywhere, host, lab, run, yard
from asset_writers import MIRRORED, SOURCES, assert_bodies_match, mirror, scatter

STEPS, TOLERANCE = 5, 5e-4
BOTH = pytest.mark.parametrize("solver", SOLVERS)


@BOTH
@pytest.mark.parametrize("case", MIRRORED, ids=str)
def test_the_written_world_moves_like_c_mujoco_and_its_neighbour_as_before(case, solver, device):
    env = lab(device, solver, gravity=EARTH)
    asset, file = env.scene[case.asset], FILES / SOURCES[case.asset]
    own = slice(1, 2) if case.asset == "stones" else slice(None)
    run(env)  # The solver has seen the old values, and so has a captured graph.
    scatter(env)
    neighbour, written, unwritten = (
        mirror(Twin(file, DT, EARTH, STIFFNESS, DAMPING), asset, world, own.start or 0) for world in (0, 1, 1)
    )
    data = case.draw(case.size(env), device)
    case.write(env, *data, env_mask=[False, True, False, False])
    rows = [host(values)[1, own].numpy() for values in data]
    if case.method.startswith("write_body"):
        rows = [rows[0][0]]
    getattr(written, case.method.replace("body", "root"))(*rows)

    run(env, STEPS)
    assert_bodies_match(asset, neighbour.step(STEPS), 0, own, TOLERANCE)
    assert_bodies_match(asset, written.step(STEPS), 1, own, TOLERANCE)
    if not (case.method == "set_masses" and case.asset != "robot"):  # A lone body falls alike at any mass.
        effect = np.hstack(written.bodies()) - np.hstack(unwritten.step(STEPS).bodies())
        assert abs(effect).max() > 4 * TOLERANCE


@BOTH
def test_a_written_velocity_moves_the_body(solver, device):
    env = lab(device, solver)
    stone = env.scene["stone_c"]
    stone.write_root_velocity_to_sim(everywhere(env, [2, 0, 0, 0, 0, 0]))
    run(env, 20)
    close(stone.data.root_pos_w, [0.2, 0, 2])


@BOTH
def test_a_written_mass_and_its_inertia_resist_a_wrench(solver, device):
    env = lab(device, solver, decimation=4)
    crate = env.scene["crate"]
    crate.write_root_pose_to_sim(everywhere(env, [0, 0, 1, 0, 0, 0, 1]))
    crate.set_masses([[4.0]], env_ids=[1])
    wrench = everywhere(env, [[8, 0, 0]]), everywhere(env, [[0, 0, 0.03]])
    crate.permanent_wrench_composer.set_forces_and_torques(*wrench, is_global=True)
    run(env, 25)
    close(crate.data.root_lin_vel_w.torch[:, 0], [4, 1, 4, 4], 1e-4)
    close(crate.data.root_ang_vel_w.torch[:, 2], [1, 0.25, 1, 1], 1e-4)


@BOTH
def test_a_written_friction_is_not_hidden_by_a_rougher_floor(solver, device):
    env = lab(device, solver, gravity=EARTH, decimation=4)
    crate = env.scene["crate"]
    crate.set_friction([[0.2], [0.4]], env_ids=[0, 1])
    crate.write_root_velocity_to_sim(everywhere(env, [2, 0, 0, 0, 0, 0]))
    run(env, 55)
    close(crate.data.root_pos_w.torch[:, 0], [2 / (mu * G) for mu in (0.2, 0.4, 1.0, 1.0)], atol=0.01)


class Remembering(newton.solvers.SolverXPBD):
    def reset(self, state, world_mask=None, flags=None):
        self.forgotten = wp.to_torch(world_mask).clone()


def test_another_newton_solver_forgets_the_worlds_that_are_reset_or_restored(device):
    env = yard(device, solver=Remembering)
    env.restore(env.snapshot([0, 3]))
    assert env.sim.solver.forgotten.tolist() == [True, False, False, True, False]


def test_another_newton_solver_takes_writes_wrenches_and_resets(device):
    env = yard(device, solver=newton.solvers.SolverXPBD)
    balls = env.scene["balls"]
    balls.write_body_pose_to_sim(everywhere(env, [[10, 0, 5, 0, 0, 0, 1]]), body_ids=[0])
    balls.write_body_velocity_to_sim(everywhere(env, [[0, 2, 0, 0, 0, 0]]), body_ids=[0])
    balls.set_masses([[4.0]], env_ids=[1], body_ids=[0])
    balls.permanent_wrench_composer.set_forces_and_torques(everywhere(env, [[0, 0, 8]]), body_ids=[0])
    run(env, 20)
    close(balls.data.body_pos_w.torch[..., 1], [0.2, 0.1], 1e-4)
    close(balls.data.body_lin_vel_w.torch[:, 0, 2], [0.4, 0.2, 0.4, 0.4], 1e-3)
    env.reset(options={"reset_mask": [False, False, True, False]})
    run(env, 20)
    close(balls.data.body_pos_w.torch[:, 1, 1], [0.2, 0.2, 0.1, 0.2], 1e-4)
    close(balls.data.body_lin_vel_w.torch[[0, 1, 3], 0, 2], [0.8, 0.4, 0.8], 1e-3)
    close(balls.data.body_pos_w.torch[2, 0], [0, 0, 0.75], 1e-3)
