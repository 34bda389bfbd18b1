"""Stepping, sensing and model changes, against closed forms."""

import newton
import numpy as np
import pytest
import torch
import warp as wp

from warpenv.physics import Box, Capsule, Cylinder, Sphere

CUBE = Box((0.1, 0.1, 0.1))
PENDULUM = """
<mujoco>
  <worldbody>
    <body pos="0 0 1">
      <joint name="hinge" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="3" diaginertia=".25 .25 .25"/>
    </body>
  </worldbody>
  <tendon><fixed name="cord" stiffness="40"><joint joint="hinge" coef="2"/></fixed></tendon>
  <actuator>{}</actuator>
</mujoco>
"""


def run(sim, steps):
    for _ in range(steps):
        sim.step()


def per_world(sim, array):
    """A writable (worlds, ...) view of a per-world array."""
    return wp.to_torch(array).unflatten(0, (sim.model.world_count, -1))


def change(sim, array, world, value):
    per_world(sim, array)[world] = torch.as_tensor(value)
    wp.to_torch(sim.changed)[world] = 1


@pytest.mark.parametrize("solver", ["mujoco", newton.solvers.SolverXPBD])
def test_free_fall_is_stepped_in_place(simulate, solver):
    sim = simulate((CUBE, (0, 0, 5)), solver=solver, dt=0.01)
    run(sim, 3)
    assert sim.state.joint_qd.numpy()[2] == pytest.approx(-0.2943, rel=1e-5)
    assert sim.state.body_q.numpy()[0, 2] == pytest.approx(5 - 6 * 9.81e-4, abs=1e-5)


def test_a_box_on_ice_slides_with_the_least_friction(simulate):
    sim = simulate((Box((0.1, 0.1, 0.1), friction=0.0), (0, 0, 0.06)), worlds=2)
    change(sim, sim.model.shape_material_mu[:2], 1, 1e-4)
    per_world(sim, sim.state.joint_qd)[:, 0] = 1.0
    sim.sync()
    run(sim, 100)
    least_friction = 0.022
    assert per_world(sim, sim.state.joint_qd)[:, 0].tolist() == pytest.approx(
        [1 - least_friction * 9.81 * 0.5] * 2, abs=0.01
    )


def test_a_scene_in_which_nothing_moves_is_refused(simulate):
    with pytest.raises(ValueError, match="Nothing in the scene can move"):
        simulate(Box((1, 1, 1), fixed=True))


def test_contact_forces_of_a_stack(simulate):
    lower, upper = Box((0.2, 0.2, 0.1), mass=2), Sphere(0.05, mass=0.5)
    sim = simulate((lower, (0, 0, 0.05)), (upper, (0, 0, 0.15)), worlds=2, contact_forces=True)
    per_world(sim, sim.state.body_f)[1, 1, 2] = -10.0
    run(sim, 80)
    expected = np.array([[2, 0.5], [2, 0.5 + 10 / 9.81]]) * 9.81
    np.testing.assert_allclose(sim.body_contact_f.numpy()[:, 2].reshape(2, 2), expected, rtol=2e-3)
    assert sim.state.body_f.numpy()[3, 2] == -10.0


def test_another_solver_collides_and_reports_contact_forces(simulate):
    sim = simulate((Sphere(0.1, mass=2), (0, 0, 0.1)), solver=newton.solvers.SolverXPBD, contact_forces=True)
    run(sim, 60)
    assert sim.state.joint_q.numpy()[2] == pytest.approx(0.1, abs=2e-3)
    assert sim.body_contact_f.numpy()[0, 2] == pytest.approx(2 * 9.81, rel=0.02)


def test_another_solver_gets_a_shapes_friction(simulate):
    sim = simulate((Box((0.3, 0.3, 0.04), friction=0.5), (0, 0, 0.02)), solver=newton.solvers.SolverXPBD)
    per_world(sim, sim.state.body_qd)[0, 0, 0] = 2.0
    run(sim, 120)
    assert sim.state.body_q.numpy()[0, 0] == pytest.approx(2**2 / (2 * 0.5 * 9.81), rel=0.1)


def test_joint_wrench_carries_the_weight(simulate, write):
    sim = simulate(write(PENDULUM.format("")), joint_wrenches=True)
    sim.step()
    np.testing.assert_allclose(sim.body_parent_f.numpy()[0], [0, 0, 3 * 9.81, 0, 0, 0], atol=1e-4)


def test_mass_and_gravity_reach_the_solver_on_sync(simulate):
    sim = simulate(CUBE, worlds=2, ground=False, gravity=0, dt=0.05)
    change(sim, sim.model.body_mass, 1, 4.0)
    wp.to_torch(sim.model.gravity)[1, 2] = -2.0
    sim.sync()
    per_world(sim, sim.state.body_f)[:, 0, 0] = 8.0
    run(sim, 10)
    np.testing.assert_allclose(per_world(sim, sim.state.joint_qd)[:, :3].cpu(), [[4, 0, 0], [1, 0, -1]], atol=1e-5)
    assert not sim.changed.numpy().any()


def test_low_friction_is_not_masked_by_the_ground(simulate):
    sim = simulate((Box((0.3, 0.3, 0.04)), (0, 0, 0.02)), worlds=2)
    wp.to_torch(sim.model.shape_material_mu)[1] = 0.2
    sim.changed.fill_(1)
    sim.sync()
    per_world(sim, sim.state.joint_qd)[:, 0] = 2.0
    run(sim, 220)
    np.testing.assert_allclose(per_world(sim, sim.state.joint_q)[:, 0].cpu(), [0.204, 1.02], atol=0.015)


@pytest.mark.parametrize(
    ("field", "value", "torque"),
    [
        ("mujoco.tendon_stiffness", 10.0, -4.0),
        ("mujoco.tendon_springlength", (0.3, 0.3), 8.0),
        ("joint_armature", 0.25, -8.0),
        ("joint_friction", 6.0, -10.0),
    ],
)
def test_joint_and_tendon_changes_reach_one_world(simulate, write, field, value, torque):
    sim = simulate(write(PENDULUM.format("")), worlds=2, dt=1e-4)
    owner, _, name = field.rpartition(".")
    change(sim, getattr(getattr(sim.model, owner) if owner else sim.model, name), 1, value)
    sim.sync()
    sim.state.joint_q.fill_(0.1)
    sim.step()
    np.testing.assert_allclose(sim.state.joint_qd.numpy() / 1e-4 * 0.25, [-16.0, torque], rtol=1e-3)


def test_limits_written_later_bind(simulate, write):
    sim = simulate(write(PENDULUM.format("")), worlds=3)
    change(sim, sim.model.joint_limit_upper, 1, 0.2)
    change(sim, sim.model.mujoco.tendon_range, 2, (-0.2, 0.2))
    sim.sync()
    sim.control.joint_f.fill_(48.0)
    sim.model.joint_damping.fill_(12.0)
    sim.changed.fill_(1)
    sim.sync()
    run(sim, 150)
    np.testing.assert_allclose(sim.state.joint_q.numpy(), [0.3, 0.2, 0.1], atol=0.004)


def test_a_tendon_servo_takes_a_length_in_every_world(simulate, write):
    servo = '<general tendon="cord" gainprm="0.5" biastype="affine" biasprm="0 -120 -3" ctrlrange="0 255"/>'
    path = write(PENDULUM.format(servo))
    sim = simulate(path, (path, (2, 0, 1)), worlds=2)
    sim.control.mujoco.ctrl.assign(np.float32([0.0, 0.4, 0.8, 0.2]))
    run(sim, 120)
    np.testing.assert_allclose(2 * sim.state.joint_q.numpy(), [0.0, 0.3, 0.6, 0.15], atol=1e-3)


@pytest.mark.parametrize(("room", "overflows"), [(4, True), (None, False)])
def test_running_out_of_contacts_is_flagged(simulate, room, overflows):
    sim = simulate(*[(CUBE, (0.101 * (k % 3), 0, 0.06 + 0.11 * (k // 3))) for k in range(6)], max_contacts=room)
    run(sim, 70)
    assert sim.overflow.numpy().any() == overflows
    if overflows:
        per_world(sim, sim.state.joint_q).view(6, 7)[:, 2] = torch.arange(1.0, 7.0)
        sim.step()
        assert sim.overflow.numpy().any()
    else:
        np.testing.assert_allclose(sim.state.body_q.numpy()[:, 2], [0.05] * 3 + [0.15] * 3, atol=2e-3)


def test_primitives_rest_on_a_fixed_one(simulate):
    table = (Box((1, 1, 0.2), fixed=True), (0, 0, 0.1))
    sim = simulate(table, (Capsule(0.05, 0.2), (0.3, 0, 0.35)), (Cylinder(0.1, 0.1), (-0.3, 0, 0.25)))
    run(sim, 40)
    np.testing.assert_allclose(sim.state.body_q.numpy()[:, 2], [0.1, 0.35, 0.25], atol=2e-3)


def test_a_non_finite_world_stays_apart_and_can_be_cleaned(simulate):
    sim, twin = (simulate((CUBE, (0, 0, 0.05)), worlds=2, contact_forces=True) for _ in range(2))
    per_world(sim, sim.state.joint_qd)[1] = torch.nan
    run(sim, 3), run(twin, 3)
    assert per_world(sim, sim.state.joint_q)[1].isnan().any()
    assert torch.allclose(per_world(sim, sim.state.joint_q)[0], per_world(twin, twin.state.joint_q)[0])
    for each in (sim, twin):
        each.state.joint_q.assign(each.model.joint_q)
        each.state.joint_qd.zero_()
        for array in each.memory.values():
            array.zero_()
        run(each, 3)
    np.testing.assert_allclose(sim.state.joint_q.numpy(), twin.state.joint_q.numpy(), atol=1e-7)
    np.testing.assert_allclose(sim.body_contact_f.numpy(), twin.body_contact_f.numpy(), atol=1e-4)
    assert not sim.overflow.numpy().any()


def test_an_unknown_solver_lists_the_choices(simulate):
    with pytest.raises(ValueError, match=r"'mujco'.*mujoco, fused"):
        simulate(CUBE, solver="mujco")


@pytest.mark.cuda
def test_a_replayed_sync_acts_only_after_a_change(simulate):
    sim = simulate(CUBE, worlds=2, ground=False, gravity=0, dt=0.5, contact_forces=True)
    per_world(sim, sim.state.body_f)[:, 0, 0] = 8.0
    sim.sync(), sim.step()
    with wp.ScopedCapture(sim.model.device) as capture:
        sim.sync(), sim.step()
    wp.to_torch(sim.model.body_mass)[1] = 4.0
    for marked, speeds in [(0, [4, 4]), (1, [4, 1])]:
        sim.changed.fill_(marked)
        sim.state.joint_qd.zero_()
        wp.capture_launch(capture.graph)
        np.testing.assert_allclose(sim.state.joint_qd.numpy()[::6], speeds, rtol=1e-5)


def test_a_solver_that_would_ignore_a_tendon_is_refused(simulate, write):
    with pytest.raises(ValueError, match="SolverXPBD would ignore the scene's tendons"):
        simulate(write(PENDULUM.format("")), solver=newton.solvers.SolverXPBD)
