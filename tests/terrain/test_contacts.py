"""Contacts with a terrain: against C MuJoCo on the same boxes, against brute force on fields, and over seconds."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch
from file_scenes import env_of, mjcf, run
from fused_oracle import OURS, SCENES, assert_close, build, compile_file, rollout, stack, step_errors
from terrains import SCENERY, level_field, one_tile

from warpenv.assets import ArticulationCfg, RigidObjectCfg
from warpenv.physics import Box, RobotFile, Sphere
from warpenv.physics.fused import SolverFused
from warpenv.sensors import ContactSensorCfg
from warpenv.terrain import Boxes, Flat, Rough, Stairs, Terrain, TerrainCfg, TerrainFile, Tile

SOLVERS = ["fused", "mujoco"]


def lowered(generator):
    """The tile with its highest box at 0, where the files have their floor."""

    def tile(difficulty, size, rng):
        boxes = np.array(generator(difficulty, size, rng).boxes)
        return Tile(boxes - [0, 0, 0, 0, boxes[:, 4].max()])

    return tile


def with_boxes(path, terrain, folder):
    """The file with the terrain's boxes in place of its floor. They come last among the world's geoms."""
    spec = mujoco.MjSpec.from_file(str(path))
    (floor,) = (geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    surface = {name: getattr(floor, name) for name in ("friction", "condim", "contype", "conaffinity")}
    for x0, y0, x1, y1, top in terrain.boxes:
        low, high = np.array([x0, y0, -1.5]), np.array([x1, y1, top])
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=(low + high) / 2, size=(high - low) / 2, **surface)
    spec.delete(floor)
    (folder / "boxes.xml").write_text(spec.to_xml())
    return compile_file(folder / "boxes.xml")


@pytest.mark.parametrize(
    ("path", "generator"),
    [
        (OURS / "go2.xml", Stairs(rise=(0.06, 0.06), tread=0.15, platform=0.2, rim=0.1)),
        (OURS / "g1.xml", Boxes(height=(0.04, 0.04), width=0.25, platform=0.1)),
        (SCENES / "pile.xml", Boxes(height=(0.04, 0.04), width=0.25, platform=0.1)),
    ],
    ids=["go2", "g1", "pile"],
)
@pytest.mark.optimised(False)
def test_a_step_on_boxes_is_mujocos_on_the_same_boxes(device, tmp_path, path, generator):
    """MuJoCo also pushes with sides and edges that another box covers. Those shapes' contacts are not compared."""
    terrain = Terrain(one_tile(lowered(generator), size=(3, 3), border=0), device)
    mj, count, boxes = with_boxes(path, terrain, tmp_path), 300, terrain.boxes
    want = stack(rollout(mj, count, tumble=0.1))
    part, model = build(path, count, device, terrain=terrain)
    model.geom_of_shape = [geom - 1 + len(boxes) for geom in model.geom_of_shape]

    def outside(point):
        return np.column_stack([boxes[:, :2] - point[:2], point - boxes[:, 2:]]).max(axis=1)

    def ground_geom(position, normal, distance, other, world):
        """Where boxes meet, it is the one with which MuJoCo has the same contact."""
        theirs = want.contacts[world]
        same = (theirs.geoms[:, 1] == other) & (np.abs(theirs.position - position).max(axis=1) < 1e-4)
        if same.any():
            return theirs.geoms[same][0, 0]
        return np.argmin(sum(np.abs(outside(position - normal * (distance / 2 + within))) for within in (0, 1e-5)))

    def compared(ours, theirs):
        covered = []
        for (box, other), position, normal, distance in zip(*vars(theirs).values(), strict=True):
            if box < len(boxes) and np.hypot(*normal[:2]) > 1e-4:
                edge = np.r_[(position - normal * distance / 2)[:2], boxes[box, 4] + 1.9e-3]
                covered += [other] * bool((np.delete(outside(edge), box) < 2e-3).any())
        sides = [(side, ~np.isin(side.geoms[:, 1], covered)) for side in (ours, theirs)]
        return [SimpleNamespace(**{name: x[kept] for name, x in vars(side).items()}) for side, kept in sides]

    model.ground_geom = ground_geom
    comparison = step_errors(SolverFused(model, list_contacts=True), part, want, mj.opt.timestep, compared)
    on_ground = [side.normal[side.geoms[:, 0] < len(boxes)] for side in want.contacts]
    assert np.mean([(normals[:, 2] < 0.9).any() for normals in on_ground]) > 0.1
    assert_close(comparison.errors)
    assert not comparison.unexplained
    assert comparison.pairs[:, 2].max(initial=0.0) < 5e-5


def distance_to_triangles(points, a, b, c):
    """From each point to the nearest of many triangles, by their planes and their edges."""
    normal, p = np.cross(b - a, c - a), points[:, None]
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    within, nearest = True, np.inf
    for start, end in ((a, b), (b, c), (c, a)):
        within &= (np.cross(end - start, p - start) * normal).sum(-1) >= 0
        share = (((p - start) * (end - start)).sum(-1) / ((end - start) ** 2).sum(-1)).clip(0, 1)
        nearest = np.minimum(nearest, np.linalg.norm(start + share[..., None] * (end - start) - p, axis=-1))
    return np.where(within, np.abs(((p - a) * normal).sum(-1)), nearest).min(axis=1)


@pytest.mark.optimised(False)
def test_the_depth_in_a_rough_field_is_that_of_the_nearest_triangle(device, write):
    rng, count, radius, half = np.random.default_rng(0), 300, 0.03, 0.1
    heights = rng.uniform(0, 0.08, (11, 11))
    terrain = Terrain(one_tile(lambda *_: heights, size=(1, 1)), device)
    shapes = f'<body><freejoint/><geom type="capsule" size="{radius} {half}" contype="0"/></body>'
    file = write(mjcf(f'<geom type="plane" size="0 0 1"/>{shapes}'))
    _, model = build(file, count, device, terrain=terrain)
    turns = rng.normal(size=(count, 4))
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    x, y, z, w = turns.T
    axes = np.column_stack([2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)])
    grid = np.stack([*np.meshgrid(*[np.linspace(-0.5, 0.5, 11)] * 2), heights], axis=-1)
    corners = [(grid[:-1, :-1],) * 2, (grid[:-1, 1:], grid[1:, 1:]), (grid[1:, 1:], grid[1:, :-1])]
    triangles = [np.concatenate(pair).reshape(-1, 3) for pair in corners]
    centres, gaps = np.column_stack([rng.uniform(-0.3, 0.3, (count, 2)), np.full(count, 0.25)]), np.zeros(count)
    for world in range(count):  # Lower each capsule until it is some millimetres deep.
        for samples in (5, 11, 11, 21, 21, 21, 301):
            centres[world, 2] -= (gaps[world] + 0.005) * (samples != 5)
            line = centres[world] + np.outer(np.linspace(-half, half, samples), axes[world])
            gaps[world] = distance_to_triangles(line, *triangles).min() - radius
    state, solver = model.state(), SolverFused(model, list_contacts=True)
    state.joint_q.assign(np.hstack([centres, turns]).astype(np.float32).ravel())
    solver.step(state, state, None, None, 0.002)
    found = [solver.contacts(world) for world in range(count)]
    assert (gaps < -1e-3).mean() > 0.9
    np.testing.assert_allclose([c["distance"].min(initial=0) for c in found], gaps.clip(max=0), atol=5e-5)
    assert all((c["normal"][:, 2] > 0).all() for c in found)


def place(env, positions, velocities=None):
    asset, rows = env.scene["asset0"], torch.tensor(positions, device=env.device).expand(env.num_envs, 3)
    asset.write_root_pose_to_sim(torch.cat([rows, asset.data.root_quat_w.torch], dim=1))
    if velocities is not None:
        asset.write_root_velocity_to_sim(torch.nn.functional.pad(torch.tensor(velocities), (0, 3)).expand(len(rows), 6))
    return asset.data


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("level", [2.0, -2.0])
def test_fault_37_a_sunk_or_fast_sphere_comes_to_rest_on_a_field(device, solver, level):
    env = env_of(device, RigidObjectCfg(Sphere(0.02)), terrain=level_field(level), num_envs=6, solver=solver)
    over = [(0.1, 0.2), (0.15, 0.2), (0.15, 0.25)]
    data = place(env, [(*xy, level + z) for z in (-0.03, 0.1) for xy in over], [(0.0, 0, 0)] * 3 + [(0, 0, -6.0)] * 3)
    run(env, 200)
    np.testing.assert_allclose(data.root_pos_w.torch.cpu(), [(*xy, level + 0.02) for xy in over * 2], atol=2e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("cell", [0.1, 0.01])
def test_fault_38_a_foot_rests_on_a_fine_field_as_on_a_coarse_one(device, solver, cell):
    foot = RigidObjectCfg(Box((0.2, 0.1, 0.04), mass=10.0), pos=(0.013, 0.027, 0.02))
    env = env_of(device, foot, terrain=level_field(0.0, cell), sensors={"foot": ContactSensorCfg()}, solver=solver)
    run(env, 200)
    data = env.scene["asset0"].data
    assert data.root_pos_w.torch[0, 2].item() == pytest.approx(0.02, abs=1e-3)
    assert data.projected_gravity_b.torch[0, :2].norm() < np.radians(0.5)
    assert data.root_com_vel_w.torch.abs().max() < 1e-3
    assert env.sensors["foot"].net_forces_w.torch[0, 0, 2].item() == pytest.approx(98.1, rel=1e-3)
    assert env.read_log()["Overflow/count"] == 0


def test_fault_38_contacts_beyond_the_room_are_reported(device):
    foot = RigidObjectCfg(Box((0.2, 0.1, 0.04), mass=10.0), pos=(0.0, 0.0, 0.019))
    env = env_of(device, foot, terrain=level_field(0.0), max_contacts=2)
    with pytest.warns(RuntimeWarning, match="dropped"):
        run(env, 3)
        assert env.read_log()["Overflow/count"] == 3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", ['type="sphere" size=".05"', 'type="box" size=".05 .05 .05"'], ids=["sphere", "box"])
def test_fault_39_nothing_catches_on_a_seam(device, write, solver, shape):
    """Along y the tiles are a field, one box, many boxes and a field again."""
    tiles = {
        "a": Rough(height=(0, 0)),
        "b": Flat(),
        "c": Boxes(height=(0, 0), width=0.2, platform=0.3),
        "d": Rough(height=(0, 0)),
    }
    puck = write(
        mjcf(f'<geom type="plane" size="0 0 1" condim="1"/><body><freejoint/><geom {shape} condim="1"/></body>')
    )
    terrain = TerrainCfg(tiles, size=(1, 1), levels=1, columns=4, border=1)
    env = env_of(device, RigidObjectCfg(puck), terrain=terrain, solver=solver)
    data = place(env, [0.03, -2.3, 0.05])
    run(env, 60)
    env.scene["asset0"].write_root_velocity_to_sim(torch.tensor([[0.0, 2, 0, 0, 0, 0]]))
    for _ in range(450):
        run(env, 1)
        assert data.root_lin_vel_w.torch[0, 2].abs() < 0.01
    assert data.root_lin_vel_w.torch[0, 1].item() == pytest.approx(2, rel=0.01)


def test_fault_39_a_riser_is_a_wall(device):
    stairs = one_tile(Stairs(rise=(0.15, 0.15), rim=0.3, platform=1.0), size=(4, 4))
    env = env_of(device, RigidObjectCfg(Sphere(0.005, friction=0.0)), terrain=stairs, num_envs=4)
    data = place(env, [(x - 2, 0, z + 0.005) for x, z in ((0.29, 0), (0.31, 0.15), (0.61, 0.3), (0.2, 0))])
    env.scene["asset0"].write_root_velocity_to_sim(torch.tensor([[0.3, 0, 0, 0, 0, 0]]), env_ids=[3])
    run(env, 100)
    np.testing.assert_allclose(data.root_pos_w.torch[:, 2].cpu(), [0.005, 0.155, 0.305, 0.005], atol=1e-3)
    assert 0.27 < data.root_pos_w.torch[3, 0] + 2 < 0.296


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_kind_of_shape_comes_to_rest_on_a_files_scenery_as_in_mujoco(device, write, solver):
    """Each shape lies on each piece of scenery. MuJoCo lets shapes sink into a field, so that is left out."""
    shapes = [
        'type="box" size=".08 .06 .03"',
        'type="cylinder" size=".07 .03"',
        'type="capsule" size=".03 .08" euler="90 0 0"',
    ]
    for shape in shapes[: 3 if solver == "fused" else 1]:
        text = SCENERY.format(f'<body pos="0 0 1"><freejoint/><geom {shape}/></body>')
        file, starts = (
            write(text),
            [(-1, 0, 0.35), (0, 0, 0.25), (1, 0, 0.35), (2, 0, 0.25), (3, 0, 0.05)],
        )
        ground = TerrainCfg({"ground": TerrainFile(file)})
        env = env_of(device, RigidObjectCfg(RobotFile(file, scenery=False)), terrain=ground, num_envs=5, solver=solver)
        data = place(env, starts)
        run(env, 60)
        mj = compile_file(file)
        mj.opt.timestep = 0.005
        for start, ours in zip(starts, data.root_pos_w.torch.tolist(), strict=True):
            theirs = mujoco.MjData(mj)
            theirs.qpos[:3] = start
            mujoco.mj_step(mj, theirs, 60)
            assert ours[2] == pytest.approx(theirs.qpos[2], abs=3e-3), (shape, start)


def test_a_plank_rests_across_a_ridge_and_a_fields_side_is_a_wall(device):
    roof = one_tile(lambda *_: np.tile([0.3, 0.5, 0.3], (21, 1)), size=(2, 2))
    env = env_of(device, RigidObjectCfg(Box((0.4, 0.3, 0.04))), terrain=roof, num_envs=2)
    data = place(env, [(0, 0.02, 0.52), (0, 1.6, 0.02)], [(0, 0, 0), (0, -4.0, 0)])
    run(env, 80)
    np.testing.assert_allclose(data.root_pos_w.torch[0].cpu(), (0, 0.02, 0.52), atol=2e-3)
    assert data.root_pos_w.torch[1, 1] > 1.1 and data.root_pos_w.torch[1, 2] < 0.3


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_slow_body_far_from_the_origin_moves_as_far_as_one_near_it(device, solver):
    settings = {"gravity": (0, 0, 0), "dt": 0.002, "num_envs": 2, "solver": solver}
    env = env_of(device, RigidObjectCfg(Sphere(0.1)), **settings)
    data = place(env, [(0.0, 0, 1), (100.0, -100, 1)], [0.02, 0.001, 0.0])
    run(env, 250)
    moved = data.root_pos_w.torch[:, :2].cpu() - torch.tensor([[0, 0], [100, -100]])
    np.testing.assert_allclose(moved, [(0.01, 0.0005)] * 2, atol=1e-5)


def test_a_robot_100_m_from_the_origin_moves_as_one_at_the_origin(device):
    """Both drop onto the same steps, and tumble over their edges."""
    steps = Stairs(rise=(0.05, 0.05), tread=0.15, platform=0.2, rim=0.1)
    terrain = TerrainCfg({"steps": steps}, size=(2, 2), levels=1, columns=101, border=1)
    env = env_of(device, ArticulationCfg(OURS / "go2.xml", pos=(0, 0, 0.45)), terrain=terrain, num_envs=2)
    env.tiles.columns.copy_(torch.tensor([50, 100]))
    env.reset()
    assert env.tiles.origins[:, 1].tolist() == [0, 100]
    run(env, 100)
    near, far = env.scene["asset0"].data.body_pos_w.torch - env.tiles.origins[:, None]
    assert near[0, 2] < 0.3
    np.testing.assert_allclose(far.cpu(), near.cpu(), atol=1e-3)
