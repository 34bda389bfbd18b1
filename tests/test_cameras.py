"""Colour, depth and segmentation against `mj_ray` and known colours. Two envs serve all the tests."""

import dataclasses
import json
import math

import mujoco
import numpy as np
import pytest
import torch
import warp as wp
from terrains import one_tile, probe_env, put

from warpenv import EnvCfg, ManagerBasedEnv, Snapshot, mdp
from warpenv.assets import ArticulationCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.assets.members import load_members
from warpenv.managers import ActionTerm, EventTerm, MetricTerm, ObservationGroup, ObservationTerm
from warpenv.physics import Box, Sphere
from warpenv.physics.pictures import cameras, ground
from warpenv.rl.metadata import deployment
from warpenv.sensors import CameraCfg, DepthCameraCfg, Images, camera
from warpenv.terrain import Stairs
from warpenv.terrain.mjcf import save_terrain

CAMERA_TERMS = ["image_rgb", "image_mask"]
WORLDS, WIDTH, HEIGHT, TYPES = 3, 24, 18, ("rgb", "depth", "segmentation")
ARM = """<mujoco><default><geom contype="0" conaffinity="0"/></default><worldbody>{}
<geom name="table" type="box" size=".3 .2 .05" pos=".05 0 .05" rgba=".8 .8 .8 1"/>
<body name="post" pos="0 .45 .35"><geom type="box" size=".03 .03 .35" rgba=".3 .3 .3 1"/>
<body name="wrist" pos="0 -.45 .4"><joint name="roll" axis="0 .2 1"/><geom size=".04" rgba="0 0 1 1"/>
<site name="eye" euler="180 0 0"/>
<body name="finger" pos=".05 .02 -.2"><geom type="capsule" size=".015 .05" rgba="1 1 0 1"/></body></body></body>
</worldbody></mujoco>"""
CUBE, BALL, RED, GREEN = (-0.12, 0.05, 0.19), (0.13, -0.1, 0.2), (0.8, 0.2, 0.1), (0.1, 0.7, 0.3)
NAMES = ["nothing", "ground", "arm/post", "arm/wrist", "arm/finger", "arm/world", "things/cube", "things/ball"]
SKY = [222, 231, 243]
WRIST = CameraCfg(WIDTH, HEIGHT, pos=(0, 0, 0.05), look_at=(0, 0, 1), up=(1, 0.3, 0.5), fov=1.2, far=0.9, body="eye")
SIDE = CameraCfg(WIDTH, HEIGHT, "segmentation", pos=(0.3, -1.2, 0.6), look_at=(0, 0, 0.4), fov=0.8)


@wp.func
def peek(w: int, sensor: Images, place: int = 0, in_color: bool = False) -> float:
    if in_color:
        return camera.rgb(sensor, w, place)[0]
    return float(camera.segmentation(sensor, w, place))


def bench_cfg(device):
    things = {
        "cube": RigidObjectCfg(Box((0.1, 0.1, 0.1), color=RED), pos=CUBE),
        "ball": RigidObjectCfg(Sphere(0.05, color=GREEN), pos=BALL),
    }
    color, depth = ObservationTerm(mdp.image_rgb, scale=(1.0, 2.0, 4.0)), ObservationTerm(mdp.image_depth)
    mask = ObservationTerm(mdp.image_mask, segments=["things", "arm/f.*"])
    patch = ObservationTerm(mdp.image_rgb, pixels="[5-7],[3-6]")
    return EnvCfg(
        scene={
            "arm": ArticulationCfg(mujoco.MjSpec.from_string(ARM.format(""))),
            "things": RigidObjectCollectionCfg(things),
        },
        sensors={"wrist": WRIST, "side": SIDE},
        actions={"turn": ActionTerm(mdp.JointEffortAction, scale=0.01)},
        observations={
            "policy": ObservationGroup({"color": ObservationTerm(mdp.image_rgb, history_length=2)}),
            "stack": ObservationGroup({"color": color, "depth": depth, "mask": mask}),
            "patch": ObservationGroup({"patch": patch}),
            "flat": ObservationGroup({"patch": patch, "roll": ObservationTerm(mdp.joint_pos)}),
        },
        events={
            "size": EventTerm(mdp.randomize_rigid_body_scale, "startup", asset="things", scale_range=(0.6, 1.6)),
            "roll": EventTerm(mdp.reset_joints_by_offset, position_range=(-3.0, 3.0)),
        },
        metrics={"peek": MetricTerm(peek, sensor="side")},
        num_envs=WORLDS,
        device=device,
        gravity=(0.0, 0.0, 0.0),
        seed=0,
    )


@pytest.fixture(scope="module")
def built(device):
    env = ManagerBasedEnv(bench_cfg(device))
    return env, env.snapshot()


@pytest.fixture
def env(built):
    built[0].restore(built[1])
    return built[0]


def step(env):
    return env.step(torch.ones(WORLDS, 1))


def images(sensor):
    return [getattr(sensor, data_type).torch.cpu().clone() for data_type in TYPES]


def trace(mj, data, cfg, origin, axes):
    """The geom (or -1), depth and surface normal at each pixel of a camera whose settings count from that frame."""
    ahead = np.subtract(cfg.look_at, cfg.pos) / math.dist(cfg.look_at, cfg.pos)
    right = np.cross(ahead, cfg.up or (0, 0, 1))
    right, pitch = right / np.linalg.norm(right), 2 * math.tan(cfg.fov / 2) / cfg.height
    size = (cfg.height, cfg.width)
    geoms, depth, normals = np.full(size, -1), np.full(size, np.inf), np.zeros((*size, 3))
    for row, column in np.ndindex(size):
        x, y = (column + 0.5 - cfg.width / 2) * pitch, (cfg.height / 2 - row - 0.5) * pitch
        way, geom, normal = axes @ (ahead + x * right + y * np.cross(right, ahead)), np.zeros(1, np.int32), np.zeros(3)
        along = mujoco.mj_ray(mj, data, origin + axes @ cfg.pos, way, None, True, -1, geom, normal)
        if 0 <= along * np.linalg.norm(way) <= cfg.far:
            geoms[row, column], depth[row, column], normals[row, column] = geom[0], along, normal
    return geoms, depth, normals


def seen_in_mujoco(env, world, cfg):
    """The name, depth, normal and geom's colour at each pixel, in a copy of one world."""
    sizes = env.sim.model.shape_scale.numpy()[:-1].reshape(WORLDS, -1, 3)[world, -2:]
    others = '<geom name="floor" type="plane" size="0 0 1" rgba=".6 .62 .66 1"/>'
    for name, kind, *numbers in zip(
        ("cube", "ball"), ("box", "sphere"), (CUBE, BALL), sizes, (RED, GREEN), strict=True
    ):
        pos, size, color = (" ".join(map(str, values)) for values in numbers)
        others += f'<body name="{name}"><geom type="{kind}" pos="{pos}" size="{size}" rgba="{color} 1"/></body>'
    mj = mujoco.MjModel.from_xml_string(ARM.format(others))
    data = mujoco.MjData(mj)
    data.qpos[:] = env.scene["arm"].data.joint_pos.torch[world].cpu()
    mujoco.mj_kinematics(mj, data)
    frame = (data.site("eye").xpos, data.site("eye").xmat.reshape(3, 3)) if cfg.body else (np.zeros(3), np.eye(3))
    geoms, depth, normals = trace(mj, data, cfg, *frame)
    bodies = [mj.body(body).name for body in mj.geom_bodyid]
    names = [f"{'things' if body in ('cube', 'ball') else 'arm'}/{body}" for body in bodies]
    names[mj.geom("floor").id] = "ground"
    return np.array([*names, "nothing"])[geoms], depth, normals, mj.geom_rgba[geoms, :3]


def displayed(color, normal):
    """The bytes of a surface under the sun, the sky and the light from the ground, as docs/cameras.md gives them."""
    sun, upward = np.array([0.45, -0.35, 1.0]), (1 + normal[..., 2:]) / 2
    facing = np.maximum(normal @ sun / np.linalg.norm(sun), 0)[..., None]
    light = facing * (0.85, 0.82, 0.76) + upward * (0.42, 0.45, 0.5) + (1 - upward) * (0.22, 0.21, 0.2)
    linear = np.minimum(light * np.where(color <= 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4), 1)
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def test_a_wrist_camera_sees_each_worlds_own_shapes_as_mj_ray_does(env):
    step(env)
    sensor, found = env.sensors["wrist"], set()
    rgb, depth, ids = images(sensor)
    assert sensor.segment_names == NAMES
    assert (rgb.shape, rgb.dtype, ids.dtype) == ((WORLDS, HEIGHT, WIDTH, 3), torch.uint8, torch.int32)
    assert np.ptp(env.sim.model.shape_scale.numpy()[:-1].reshape(WORLDS, -1, 3)[:, -2:, 0], axis=0).min() > 0.005
    for world in range(WORLDS):
        names, distances, normals, colors = seen_in_mujoco(env, world, WRIST)
        np.testing.assert_array_equal(np.array(NAMES)[ids[world]], names)
        np.testing.assert_allclose(depth[world], distances, atol=1e-4)
        expected = np.where((names == "nothing")[..., None], SKY, displayed(colors, normals))
        np.testing.assert_allclose(rgb[world], expected, atol=1.1)  # Newton rounds down.
        found |= set(names.flat)
    assert found >= set(NAMES) - {"arm/post", "arm/wrist"}


def test_a_still_camera_renders_only_what_is_asked_for(env):
    sensor = env.sensors["side"]
    expected = np.array([seen_in_mujoco(env, world, SIDE)[0] for world in range(WORLDS)])
    np.testing.assert_array_equal(np.array(sensor.segment_names)[sensor.segmentation.torch.cpu()], expected)
    assert set(expected.flat) == set(NAMES)
    assert [name for name in env.snapshot().rows if name.startswith("sensors.side")] == ["sensors.side/segments"]
    for missing in ("rgb", "depth"):
        with pytest.raises(AttributeError, match=f"'side' renders only segmentation.*'{missing}' among its data_types"):
            getattr(sensor.data, missing)


def test_segments_are_found_by_asset_name_and_pattern(env):
    find = env.sensors["side"].find_segments
    assert find(["things", "ground", "arm/(f|p).*"]) == ([6, 7, 1, 2, 4], [NAMES[n] for n in (6, 7, 1, 2, 4)])
    assert find("arm")[0] == [2, 3, 4, 5]


def test_the_terms_of_a_group_are_the_channels_of_one_picture(env):
    before = images(env.sensors["wrist"])[0].permute(0, 3, 1, 2) / 255
    obs = {name: group.cpu() for name, group in step(env)[0].items()}
    rgb, depth, ids = images(env.sensors["wrist"])
    planes, scale = rgb.permute(0, 3, 1, 2) / 255, torch.tensor([1.0, 2.0, 4.0]).view(3, 1, 1)
    mask = torch.isin(ids, torch.tensor([4, 6, 7]))
    assert not torch.equal(before, planes) and 0 < mask.sum() < (ids > 1).sum() and depth.isinf().any()
    torch.testing.assert_close(obs["policy"], torch.cat([before, planes], 1))
    stack = [planes * scale, depth.nan_to_num(posinf=WRIST.far)[:, None], mask[:, None]]
    torch.testing.assert_close(obs["stack"], torch.cat(stack, 1))
    torch.testing.assert_close(obs["patch"], planes[..., 5:8, 3:7])
    torch.testing.assert_close(obs["flat"][:, :-1], rgb[:, 5:8, 3:7].flatten(1) / 255)
    torch.testing.assert_close(env.observations["stack"]["color"].raw.cpu(), planes.flatten(1))
    assert env.single_observation_space["policy"].shape == (6, HEIGHT, WIDTH)


def test_an_export_describes_the_planes_and_names_the_segments(env):
    described = json.loads(json.dumps(deployment(env, *load_members(env.cfg.scene))))
    terms, wrist = described["observations"]["stack"]["terms"], described["sensors"]["wrist"]
    assert terms["color"]["scale"] == np.repeat([1, 2, 4], WIDTH * HEIGHT).tolist()
    assert terms["mask"]["params"]["segments"] == ["things", "arm/f.*"]
    assert (wrist["segment_names"], wrist["data_types"], wrist["up"]) == (NAMES, list(TYPES), [1, 0.3, 0.5])


def assert_only_world_1_is_drawn_again(env, sensor):
    """Every world has moved since its images were drawn."""
    before = images(sensor)
    env.reset(options={"reset_mask": torch.arange(env.num_envs) == 1})
    for old, new in zip(before, images(sensor), strict=True):
        assert [torch.equal(*pair) for pair in zip(old, new, strict=True)] == [n != 1 for n in range(env.num_envs)]


def test_a_partial_reset_leaves_the_other_worlds_images(env):
    env.scene["arm"].write_joint_position_to_sim(0.7)
    assert_only_world_1_is_drawn_again(env, env.sensors["wrist"])


def test_the_final_images_are_from_before_the_reset(env):
    start = env.snapshot()
    going_on = step(env)[0]
    env.restore(start)
    env.episode_length_buf = [0, env.max_episode_length - 1, 0]
    obs, *_, info = step(env)
    for name in ("policy", "stack"):
        assert torch.equal(info["final_obs"][name][1], going_on[name][1])
        assert [torch.equal(*pair) for pair in zip(obs[name], going_on[name], strict=True)] == [True, False, True]
    assert torch.equal(obs["policy"][1, :3], obs["policy"][1, 3:])


def test_a_saved_snapshot_holds_the_images(env, tmp_path):
    saved = images(env.sensors["wrist"])
    env.snapshot().save(tmp_path / "bench.npz")
    env.reset()
    assert not any(map(torch.equal, saved, images(env.sensors["wrist"])))
    env.restore(Snapshot.load(tmp_path / "bench.npz"))
    assert all(map(torch.equal, saved, images(env.sensors["wrist"])))


@pytest.mark.parametrize(
    ("numbers", "error", "message"),
    [
        ({"in_color": True}, ValueError, "'side' renders only segmentation. For rgb"),
        ({"place": WIDTH * HEIGHT}, IndexError, "from 0 to 431"),
        ({"place": -1}, IndexError, "from 0 to 431"),
    ],
)
def test_a_term_that_reads_what_is_not_there_is_reported(env, numbers, error, message):
    env.metrics["peek"].set(**numbers)
    with pytest.raises(error, match=f"metrics.peek.*{message}"):
        step(env)
        env.read_log()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data_types": ["rgb", "segmentaton"]}, "Did you mean 'segmentation'"),
        ({"data_types": ()}, "one or more of rgb, depth, segmentation"),
        ({"up": (0, 0, -2)}, "up must point across"),
        ({"up": (0, 0, 0)}, "up must point across"),
        ({"up": (0, 1)}, "up takes 3"),
    ],
)
def test_a_wrong_camera_is_refused(device, settings, message):
    cfg = dataclasses.replace(bench_cfg(device), sensors={"wrist": dataclasses.replace(WRIST, **settings)})
    with pytest.raises(ValueError, match=f"sensors.wrist.*{message}"):
        ManagerBasedEnv(cfg)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({}, "segments= is missing"), ({"segments": "things/cub"}, "'things/cube'"), ({"segments": 6}, "name or pattern")],
)
def test_a_wrong_mask_is_refused(device, keywords, message):
    cfg = bench_cfg(device)
    cfg.observations["stack"].terms["mask"] = ObservationTerm(mdp.image_mask, **keywords)
    with pytest.raises((TypeError, ValueError), match=f"observations.stack.mask.*{message}"):
        ManagerBasedEnv(cfg)


def test_a_terrain_is_in_every_kind_of_image(device, tmp_path):
    view = {"pos": (1.9, -1.3, 1.2), "look_at": (0, 0, 0), "far": 4.0}
    cfg = CameraCfg(WIDTH, HEIGHT, **view)
    sensors = {"all": cfg, "rgb": dataclasses.replace(cfg, data_types="rgb"), "depth": DepthCameraCfg(24, 18, **view)}
    twice = {name: ObservationTerm(mdp.image_depth, sensor="depth") for name in "ab"}
    probe = RigidObjectCfg(Box((0.3,) * 3, color=RED), pos=(0, 0, 0.25))
    stairs = one_tile(Stairs(rise=(0.1, 0.1), platform=0.6), columns=2)
    env = probe_env(device, stairs, probe, twice, sensors=sensors, num_envs=2)
    env.tiles.columns[:] = torch.arange(2)
    env.reset()
    origins = np.array(env.terrain.origins.tolist())[0]
    put(env, places := origins + np.array([(0, 0, 0.25), (0.5, 0.4, 0.2)]))
    obs = env.step(env.idle)[0]
    rgb, depth, ids = (image.numpy() for image in images(env.sensors["all"]))
    assert env.sensors["all"].segment_names == ["nothing", "ground", "probe/box"] and math.dist(*origins) > 1

    save_terrain(env.terrain, tmp_path / "terrain.xml")
    for world in range(2):
        spec = mujoco.MjSpec.from_file(str(tmp_path / "terrain.xml"))
        spec.worldbody.add_geom(name="probe", type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.15] * 3, pos=places[world])
        data = mujoco.MjData(mj := spec.compile())
        mujoco.mj_kinematics(mj, data)
        geoms, distances, normals = trace(mj, data, cfg, origins[world], np.eye(3))
        on_probe, miss = geoms == mj.geom("probe").id, geoms < 0
        np.testing.assert_array_equal(ids[world], 1 + on_probe - miss.astype(int))
        np.testing.assert_allclose(depth[world], distances, atol=1e-4)
        np.testing.assert_allclose(rgb[world][on_probe], displayed(np.array(RED), normals[on_probe]), atol=1.1)
        assert on_probe.any() and miss.any() and (rgb[world][miss] == SKY).all()
        treads, risers = (rgb[world][(ids[world] == 1) & (normals[..., 2].round() == z)] for z in (1, 0))
        assert np.ptp(treads, axis=-1).max() < 14 and np.median(treads) > np.median(risers) + 15

    assert np.array_equal(env.sensors["rgb"].rgb.torch.cpu(), rgb)
    torch.testing.assert_close(obs.cpu(), torch.tensor(depth).nan_to_num(posinf=4.0).flatten(1).repeat(1, 2))
    put(env, origins + np.array([0.3, 0.0, 0.5]))
    assert_only_world_1_is_drawn_again(env, env.sensors["all"])


@pytest.mark.parametrize("module", [cameras, ground], ids=["cameras", "ground"])
def test_the_kernels_compile_for_cuda(module, tmp_path):
    (binary,) = wp.compile_aot_module(module, arch=86, module_dir=tmp_path, use_ptx=True)
    assert ("_unpack" if module is cameras else "add_ground") in binary.read_text()
