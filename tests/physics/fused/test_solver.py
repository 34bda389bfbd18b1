"""What the fused solver promises besides accuracy: independent worlds, no silent loss, and refusals by name."""

import newton
import numpy as np
import pytest
import warp as wp
from cuda_on_cpu import collected_kernels
from fused_oracle import OURS, assert_matches, build, compile_file, load_states, rollout, stack, step_errors

from warpenv.physics.fused import SolverFused

DT = 1 / 240


def run(solver, q, steps, seed=0, effort=20.0):
    """Roll out under efforts that depend on the world's index alone. Return the joint positions."""
    model = solver.model
    state, control = model.state(), model.control()
    state.joint_q.assign(np.float32(q).ravel())
    efforts = np.random.default_rng(seed).uniform(
        -effort, effort, (model.world_count, model.joint_dof_count // model.world_count)
    )
    efforts[:, :6] = 0.0
    control.joint_f.assign(np.float32(efforts).ravel())
    for _ in range(steps):
        solver.step(state, state, control, None, DT)
    return state.joint_q.numpy().reshape(model.world_count, -1)


def tumbled(model, height):
    """Start poses, turned at random."""
    q = model.joint_q.numpy().reshape(model.world_count, -1).copy()
    turn = np.random.default_rng(1).normal(size=(model.world_count, 4))
    q[:, 2], q[:, 3:7] = height, turn / np.linalg.norm(turn, axis=1, keepdims=True)
    return q


def test_a_world_depends_on_no_other_and_repeats_to_the_bit(device):
    many, few = (build(OURS / "humanoid.xml", worlds, device)[1] for worlds in (131, 5))
    q = tumbled(many, 1.0)
    first = run(SolverFused(many), q, 150)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(run(SolverFused(many), q, 150), first)
    q[1], q[3] = np.nan, 1e30
    beside_bad = run(SolverFused(few), q[:5], 150)
    np.testing.assert_array_equal(beside_bad[::2], first[:5:2])
    assert np.isnan(beside_bad[1]).all()


@pytest.mark.parametrize("robot", ["ant", "go2", "humanoid", "g1"])
def test_fallen_robots_rest_on_the_ground_within_the_default_room(device, robot):
    part, model = build(OURS / f"{robot}.xml", 32, device)
    solver = SolverFused(model)
    run(solver, tumbled(model, 1.3), 1200, effort=0.0)
    support = solver.body_contact_f.numpy().reshape(32, -1, 3).sum(axis=1)[:, 2]
    assert np.median(support) == pytest.approx(9.81 * sum(part.builder.body_mass), rel=0.01)
    assert not solver.overflow.numpy().any()


def test_dropped_contacts_are_flagged_in_their_world_for_good(device):
    model = build(OURS / "ant.xml", 2, device)[1]
    solver, q = SolverFused(model, max_contacts=3), model.joint_q.numpy().reshape(2, -1).copy()
    q[1, 2] = 0.07
    run(solver, q, 1)
    run(solver, q[[0, 0]], 1)
    assert solver.overflow.numpy().tolist() == [0, 1]


def test_a_solve_that_meets_its_cap_is_flagged_in_its_world_for_good(device):
    model = build(OURS / "ant.xml", 2, device)[1]
    solver, q = SolverFused(model, max_iterations=1), model.joint_q.numpy().reshape(2, -1).copy()
    q[:, 2], q[:, 7:] = (5.0, 0.07), (model.joint_limit_lower.numpy() + model.joint_limit_upper.numpy())[6:14] / 2
    run(solver, q, 1)
    run(solver, q[[0, 0]], 1)
    assert solver.unconverged.numpy().tolist() == [0, 1]


def test_several_steps_in_one_launch_equal_single_ones(device):
    model = build(OURS / "humanoid.xml", 8, device)[1]
    singly, state = run(SolverFused(model), tumbled(model, 0.4), 10, effort=0.0), model.state()
    state.joint_q.assign(np.float32(tumbled(model, 0.4)).ravel())
    SolverFused(model).step(state, state, None, None, DT, steps=10)
    np.testing.assert_allclose(state.joint_q.numpy().reshape(8, -1), singly, atol=2e-4)


def test_sync_reads_only_the_flagged_worlds_and_clears_them(device):
    model = build(OURS / "ant.xml", 3, device)[1]
    solver, q = SolverFused(model), tumbled(model, 5.0)
    model.gravity.fill_(wp.vec3(0.0, 0.0, 0.0))
    changed = wp.array([0, 7, 0], dtype=wp.int32, device=device)
    solver.sync(changed)
    assert not changed.numpy().any()

    def falling():
        return (run(solver, q, 60, effort=0.0)[:, 2] < 4.85).tolist()

    assert falling() == [True, False, True]
    solver.notify_model_changed(newton.ModelFlags.MODEL_PROPERTIES)
    assert falling() == [False, False, False]


def test_numbers_and_world_counts_share_their_kernels(device, tmp_path):
    text = (OURS / "ant.xml").read_text()
    (tmp_path / "ant.xml").write_text(text.replace('size="0.08"', 'size="0.06"').replace('damping="0.1"', ""))
    with collected_kernels() as kernels:
        for path, worlds, options in ((OURS / "ant.xml", 2, {}), (tmp_path / "ant.xml", 37, {"max_contacts": 9})):
            model = build(path, worlds, device)[1]
            SolverFused(model, **options).step(model.state(), model.state(), None, None, DT)
    assert len(kernels) == 4 and kernels[:2] == kernels[2:]


@pytest.fixture(scope="module")
def walk():
    mj = compile_file(OURS / "go2.xml")
    return stack(rollout(mj, 200)), mj.opt.timestep


def test_any_warm_start_leads_to_the_same_step(device, walk):
    want, dt = walk
    part, model = build(OURS / "go2.xml", 200, device)
    solver = SolverFused(model, list_contacts=True)
    solver.warmstart.assign(np.float32(np.random.default_rng(0).integers(-16, 16, solver.warmstart.shape)))
    assert_matches(step_errors(solver, part, want, dt))


def test_a_kilometre_from_the_origin_is_as_accurate(device, walk):
    want, dt = walk
    part, model = build(OURS / "go2.xml", 200, device)
    speeds = []
    for shift in (0.0, 1000.0):
        state, control = load_states(model, part, want)
        q = state.joint_q.numpy().reshape(200, -1)
        q[:, :2] += shift
        state.joint_q.assign(q.ravel())
        SolverFused(model).step(state, state, control, None, dt)
        speeds.append(state.joint_qd.numpy())
    np.testing.assert_array_equal(*speeds)


def test_stepping_into_another_state_leaves_the_first(device, walk):
    want, dt = walk
    part, model = build(OURS / "go2.xml", 200, device)
    (state, control), after = load_states(model, part, want), model.state()
    SolverFused(model).step(state, after, control, None, dt)
    np.testing.assert_array_equal(state.joint_q.numpy(), np.float32(want.q).ravel())
    SolverFused(model).step(state, state, control, None, dt)
    for name in ("joint_q", "joint_qd", "body_q", "body_qd"):
        np.testing.assert_array_equal(getattr(after, name).numpy(), getattr(state, name).numpy())


@pytest.mark.cuda
def test_a_captured_step_and_sync_equal_eager_ones(device, walk):
    want, dt = walk
    part, model = build(OURS / "go2.xml", 200, device)
    eager, captured = SolverFused(model), SolverFused(model)
    (state, control), (replayed, _) = (load_states(model, part, want) for _ in range(2))
    changed = wp.zeros(200, dtype=wp.int32, device=device)
    with wp.ScopedCapture(device) as capture:
        captured.sync(changed)
        captured.step(replayed, replayed, control, None, dt)
    model.body_mass.assign(model.body_mass.numpy() * 1.3)
    changed.fill_(1)
    eager.notify_model_changed(newton.ModelFlags.BODY_INERTIAL_PROPERTIES)
    for _ in range(5):
        wp.capture_launch(capture.graph)
        eager.step(state, state, control, None, dt)
    np.testing.assert_array_equal(replayed.joint_q.numpy(), state.joint_q.numpy())


BALL = '<geom size="0.1"/>'
ARM = f'<body name="arm" pos="0 0 1"><joint name="a"/>{BALL}{{}}</body>'
FINGERS = "".join(f'<body pos="{x} 0 0"><joint name="{name}"/>{BALL}</body>' for name, x in (("b", 1), ("c", -1)))
TENDON = '<tendon><fixed name="cord" {}>{}</fixed></tendon>'
TERMS = [f'<joint joint="{name}" coef="1"/>' for name in "abc"]


@pytest.mark.parametrize(
    ("bodies", "rest", "reason"),
    [
        (f'<body><joint name="a" range="-1 1" margin="0.1"/>{BALL}</body>', "", "'a'.*margins"),
        (ARM.format(FINGERS), TENDON.format("", "".join(TERMS)), "cord.*two branches"),
        (ARM.format(FINGERS), TENDON.format('armature="1"', TERMS[0]), "cord.*armature"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_what_it_lacks_is_refused_by_name(device, tmp_path, bodies, rest, reason):
    (tmp_path / "robot.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")
    model = build(tmp_path / "robot.xml", 2, device)[1]
    assert SolverFused.unsupported(model)
    with pytest.raises(ValueError, match=f'(?s)solver="mujoco".*{reason}'):
        SolverFused(model)


def test_worlds_that_differ_in_structure_are_refused(device):
    model = build(OURS / "cartpole.xml", 2, device)[1]
    assert SolverFused.unsupported(model) == []
    kinds = model.joint_type.numpy()
    kinds[-1] = newton.JointType.PRISMATIC
    model.joint_type.assign(kinds)
    assert SolverFused.unsupported(model) == ["the worlds are not copies of one template"]


def test_kinds_of_shape_that_differ_between_worlds_are_refused(device):
    model = build(OURS / "ant.xml", 2, device)[1]
    solver, kinds = SolverFused(model), model.shape_type.numpy()
    kinds[0] = newton.GeoType.BOX
    model.shape_type.assign(kinds)
    assert SolverFused.unsupported(model) == ["shape_type differs between worlds"]
    with pytest.raises(ValueError, match="shape_type differs"):
        solver.notify_model_changed(newton.ModelFlags.SHAPE_PROPERTIES)


@pytest.mark.cuda
def test_many_worlds_that_spill_into_global_memory_agree(device):
    """A flattened Ant has more contacts than fit in shared memory."""
    model = build(OURS / "ant.xml", 40000, device)[1]
    solver, state = SolverFused(model), model.state()
    q = model.joint_q.numpy().reshape(-1, 8, 15)
    q[..., 2] = 0.03 + 0.005 * np.arange(8) + 0.001 * (np.arange(len(q)) % 3)[:, None]
    state.joint_q.assign(q.ravel())
    solver.step(state, state, None, None, DT)
    speeds = state.joint_qd.numpy().reshape(len(q), -1)
    assert np.isfinite(speeds).all()
    np.testing.assert_array_equal(speeds[3:], speeds[:-3])


def test_the_state_of_another_model_is_refused(device):
    small, large = (build(OURS / "ant.xml", worlds, device)[1] for worlds in (2, 3))
    with pytest.raises(ValueError, match="joint_q must be 45 contiguous"):
        SolverFused(large).step(small.state(), large.state(), None, None, DT)
