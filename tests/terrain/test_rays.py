"""Ray casters and cameras, against closed forms and `mj_ray`."""

import contextlib
import math

import mujoco
import newton.viewer
import numpy as np
import pytest
import torch
from reference.rotations import from_euler, matrix
from terrains import SCENERY, field_of, one_tile, probe_env, put

from warpenv import mdp
from warpenv.assets import ArticulationCfg, RigidObjectCfg, Site
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ObservationTerm, RewardTerm
from warpenv.physics import Box
from warpenv.physics.pictures.viewing import Camera, Viewer
from warpenv.sensors import DepthCameraCfg, GridPattern, LidarPattern, RayCasterCfg, RingPattern
from warpenv.terrain import Boxes, Rough, Stairs, TerrainCfg, TerrainFile, Tile, Waves
from warpenv.terrain.mjcf import save_terrain

SCAN = {"scan": ObservationTerm(mdp.height_scan)}
ONE_RAY = GridPattern((0, 0))


def boxes(*rows):
    return one_tile(lambda *_: Tile(rows), size=(20, 20), border=0)


def distances(env, sensor="rays"):
    return env.sensors[sensor].distances.torch.cpu().numpy()


def test_fault_43_a_scan_is_never_stale(device):
    crate = {"crate": RigidObjectCfg(Box((0.2, 0.2, 0.2)), pos=(0, 3, 0.1))}
    rays = {"rays": RayCasterCfg(ONE_RAY, targets="crate")}
    terrain = boxes((-10, -10, 5, 10, 0), (5, -10, 10, 10, 0.4))
    env = probe_env(device, terrain, 0.7, SCAN, others=crate, sensors=rays, num_envs=2)
    put(env, (6, 0, 0.7))
    env.episode_length_buf = torch.full((2,), env.max_episode_length - 1)
    obs, _, _, truncated, info = env.step(env.idle)
    assert truncated.all()
    np.testing.assert_allclose([info["final_obs"].cpu(), obs.cpu()], [[[0.3]] * 2, [[0.7]] * 2], atol=1e-6)
    env.scene["crate"].write_root_pose_to_sim(torch.tensor([[0, 0, 0.1, 0, 0, 0, 1]]), env_ids=[1])
    np.testing.assert_allclose(env.step(env.idle)[0].cpu(), [[0.7], [0.5]], atol=1e-5)


def test_fault_44_a_scan_follows_only_the_yaw_and_never_hits_its_robot(device):
    def slope(*_):
        return Tile([(2.8, 0.8, 3.2, 1.2, 1.0)], heights=[[-0.4, -0.4], [0.4, 0.4]])

    rays = {"rays": RayCasterCfg(GridPattern((2, 0), 1.0)), "dense": RayCasterCfg()}
    env = probe_env(device, one_tile(slope), ArticulationCfg(ROBOTS / "go2.xml"), sensors=rays, num_envs=2)
    put(env, [(0, 0, 0.5), (3, 0, 0.5)], from_euler(0, math.radians(30), math.pi / 2))
    np.testing.assert_allclose(env.sensors["rays"].ray_hits_w.torch[0, 2].cpu(), (0, 1, 0.1), atol=1e-5)
    np.testing.assert_allclose(distances(env), [[0.6, 0.5, 0.4], [0.6, 0.5, -0.5]], atol=1e-5)
    np.testing.assert_allclose(
        distances(env, "dense")[0].reshape(11, 17), [0.5 - np.linspace(-0.08, 0.08, 17)] * 11, atol=1e-5
    )


def test_fault_45_a_miss_reads_as_the_range_and_leaves_rewards_finite(device):
    rays = {"rays": RayCasterCfg(GridPattern((1, 1), 1.0), max_distance=3.0)}
    rewards = {"height": RewardTerm(mdp.scan_height_l2, 1.0, target_height=0.4)}
    terrain = boxes((-10, -10, 10, 0.2, 0), (-10, 0.2, 0.2, 10, 0))
    env = probe_env(device, terrain, 0.5, SCAN, sensors=rays, rewards=rewards, num_envs=2)
    put(env, [(0, 0, 0.5), (5, 5, 0.5)])
    np.testing.assert_allclose(env.step(env.idle)[0].cpu(), [[0.5, 0.5, 0.5, 3], [3] * 4], atol=1e-6)
    np.testing.assert_allclose(env.rewards["height"].raw.cpu(), [0.01, 0], atol=1e-6)
    assert env.read_log()["Diverged/count"] == 0


def test_fault_46_a_grid_has_its_order_and_its_size(device):
    rays = {"rays": RayCasterCfg(GridPattern((2, 1), 1.0))}
    env = probe_env(device, field_of(lambda x, y: 0.1 * x + 0.01 * y), 1.0, sensors=rays)
    put(env, (0, 0, 1))
    np.testing.assert_allclose(1 - distances(env)[0], [-0.105, -0.005, 0.095, -0.095, 0.005, 0.105], atol=1e-5)
    assert env.sensors["rays"].describe()["starts"][:2] == [[-1, -0.5, 0], [0, -0.5, 0]]
    assert [len(GridPattern(*args).rays()[0]) for args in [((1.6, 1.0), 0.1), ((0.6, 0.0), 0.2)]] == [187, 4]
    starts, directions = GridPattern((2, 1), 1.0, (2, 0, 0)).rays()
    assert len(np.unique(starts[:, 1:].round(6), axis=0)) == 6 and np.allclose(starts[:, 0], 0)
    assert (directions == (1, 0, 0)).all()


THINGS = """<mujoco><asset><mesh name="gem" vertex="0 0 .3  .3 0 0  0 .3 0  -.2 -.2 0  0 0 -.2"/></asset><worldbody>
<body name="things"><freejoint/><geom type="box" size=".2 .1 .15" pos="1 0 0"/><geom size=".2" pos="0 1 0"/>
<geom type="capsule" size=".1 .3" pos="-1 0 0" euler="40 0 0"/><geom type="cylinder" size=".2 .2" pos="0 -1 0"/>
<geom type="ellipsoid" size=".1 .2 .3" pos=".8 .8 0"/><geom type="mesh" mesh="gem" pos="-.8 .8 0"/></body>
</worldbody></mujoco>"""


@pytest.fixture
def landscape(device, write, tmp_path):
    """An env with a lidar and a camera on a floating probe, and a function that casts the same rays in C MuJoCo."""
    tiles = {
        "a": Stairs(inverted=True),
        "b": Rough(),
        "c": TerrainFile(write(SCENERY.format(""))),
        "d": Boxes(),
        "e": Waves(),
    }
    lidar = LidarPattern(24, 9, elevations=(-1.5, 0.2))
    sensors = {
        "rays": RayCasterCfg(lidar, sites="mast", max_distance=12.0, targets=["things", "probe"]),
        "eye": DepthCameraCfg(16, 12, pos=(0.1, 0, 0), look_at=(1.1, 0, 0), body="mast", far=12.0),
    }
    probe = RigidObjectCfg(Box((0.1,) * 3), sites={"mast": Site("box", (0, 0, 0.2), from_euler(0, 0.4, 0).tolist())})
    things = {"things": RigidObjectCfg(write(THINGS, "things.xml"))}
    terrain = TerrainCfg(tiles, size=(8, 8), levels=1, columns=5, border=2)
    env = probe_env(device, terrain, probe, others=things, sensors=sensors, num_envs=10)
    rng = np.random.default_rng(0)
    places = np.column_stack(
        [rng.uniform(-2, 2, 10), np.repeat(np.arange(-16, 17, 8), 2) + rng.uniform(-1, 1, 10), np.ones(10)]
    )
    put(env, places, torch.stack([from_euler(*rng.uniform(-0.3, 0.3, 2), rng.uniform(-3, 3)) for _ in places]))
    put(env, places + np.array([0.3, 0.2, 0]), from_euler(0.1, 0.2, 0.3), "things")
    save_terrain(env.terrain, tmp_path / "terrain.xml")
    spec = mujoco.MjSpec.from_file(str(tmp_path / "terrain.xml"))
    spec.attach(mujoco.MjSpec.from_string(THINGS), prefix="own/", frame=spec.worldbody.add_frame())
    mj = spec.compile()

    def cast(world, directions, shift=(0, 0, 0)):
        data, site = mujoco.MjData(mj), env.scene["probe"].data.site_pose_w.torch[world, 0].cpu().double()
        data.qpos[:] = env.scene["things"].data.root_link_pose_w.torch[world, [0, 1, 2, 6, 3, 4, 5]].tolist()
        mujoco.mj_kinematics(mj, data)
        axes = matrix(site[3:]).numpy()
        start, geoms = site[:3].numpy() + axes @ shift, np.zeros((len(directions), 1), np.int32)
        found = np.array(
            [
                mujoco.mj_ray(mj, data, start, axes @ way, None, True, -1, geom)
                for way, geom in zip(directions, geoms, strict=True)
            ]
        )
        return np.where((found < 0) | (found > 12), np.inf, found), geoms[:, 0]

    return env, cast, mj


def test_a_lidar_reads_what_mj_ray_does(landscape):
    env, cast, mj = landscape
    theirs, geoms = zip(*(cast(world, env.cfg.sensors["rays"].pattern.rays()[1]) for world in range(10)), strict=True)
    np.testing.assert_allclose(distances(env), np.minimum(theirs, 12), atol=5e-5)
    hit = np.unique(np.array(geoms)[np.isfinite(theirs)])
    assert (mj.geom_bodyid[hit] > 0).sum() == 6 and len(set(mj.geom_type[hit][mj.geom_bodyid[hit] == 0])) >= 4


def test_a_depth_camera_on_a_site_sees_the_terrain_as_mj_ray_does(landscape):
    env, cast, _ = landscape
    env.step(env.idle)
    left, up = np.meshgrid(*((count / 2 - 0.5 - np.arange(count)) * math.tan(0.5) / 6 for count in (16, 12)))
    ways = np.column_stack([np.ones(left.size), left.ravel(), up.ravel()])
    lengths = np.linalg.norm(ways, axis=1)
    theirs = np.array([cast(world, ways / lengths[:, None], (0.1, 0, 0))[0] / lengths for world in range(10)])
    ours = env.sensors["eye"].depth.torch.flatten(1).cpu().numpy()
    assert np.isfinite(theirs).mean() > 0.5 and np.isclose(ours, theirs, atol=1e-3).mean() > 0.995


def test_a_picture_shows_the_terrain_and_the_shadow_on_it(device):
    env = probe_env(
        device, one_tile(Stairs(rise=(0.1, 0.1), platform=0.6)), RigidObjectCfg(Box((0.3,) * 3), pos=(0, 0, 0.25))
    )
    camera = Camera(env.sim.model, 96, 72)
    picture = camera.render(env.sim.state).astype(int)
    is_ground = np.ptp(picture, axis=-1) < 14
    assert is_ground[50:].mean() > 0.9 and np.ptp(picture[is_ground][:, 0]) > 40
    assert picture[36, 48, 0] > picture[36, 48, 2] + 50


def test_rings_give_each_sites_clearance(device):
    sites = {"low": Site("box", (0.98, 0, -0.1)), "high": Site("box", (-1, 0, 0.1)), "other": Site("box")}
    probe, rays = (
        RigidObjectCfg(Box((0.1,) * 3), sites=sites),
        {"rays": RayCasterCfg(RingPattern(), sites=["high", "low"])},
    )
    terrain = boxes((-10, -10, 1, 10, 0), (1, -10, 10, 10, 0.15))
    env = probe_env(device, terrain, probe, {"feet": ObservationTerm(mdp.foot_height)}, sensors=rays)
    put(env, (0, 0, 0.5))
    np.testing.assert_allclose(env.step(env.idle)[0].cpu(), [[0.6, 0.25]], atol=1e-6)


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        (RayCasterCfg(targets="crate"), "Unknown asset 'crate'"),
        (RayCasterCfg(sites="sole"), "Unknown site 'sole'"),
        (RayCasterCfg(GridPattern((100, 100), 0.01)), "number of rays"),
        (RayCasterCfg(LidarPattern(elevations=(-15, 15))), "in radians"),
        (RayCasterCfg(alignment="base"), "Unknown alignment"),
    ],
)
def test_a_wrong_ray_caster_is_refused(device, cfg, message):
    with pytest.raises(ValueError, match=f"sensors.rays: .*{message}"):
        probe_env(device, None, 1.0, sensors={"rays": cfg})


def test_the_viewer_sends_the_terrain_as_a_mesh(device, monkeypatch):
    pytest.importorskip("viser")
    sent, log_mesh = {}, newton.viewer.ViewerViser.log_mesh

    def record(viewer, name, points, *others, **settings):
        sent[name] = points.numpy()
        log_mesh(viewer, name, points, *others, **settings)

    monkeypatch.setattr(newton.viewer.ViewerViser, "log_mesh", record)
    env = probe_env(device, boxes((-10, -10, 5, 10, 0), (5, -10, 10, 10, 0.4)), 0.7)
    with contextlib.closing(Viewer(env.sim.model, 1, port=18090)) as viewer:
        viewer.show(env.sim.state, 0.0)
    np.testing.assert_allclose(sent["terrain"].max(axis=0), [10, 10, 0.4], atol=1e-6)
