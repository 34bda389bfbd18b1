"""A file means what it means in MuJoCo or in the URDF specification: roots, floors, options, limits and names."""

import mujoco
import numpy as np
import pytest
import torch
import trimesh
from file_scenes import FLOOR, chain_urdf, env_of, in_c, mjcf, row, run

from warpenv.assets import ArticulationCfg, RigidObjectCfg
from warpenv.envs.robots import ROBOTS
from warpenv.physics import RobotFile, Sphere, build_scene, load
from warpenv.physics.building import fields
from warpenv.physics.building.files import save_source
from warpenv.physics.pictures.cameras import WorldCameras

MARKER = '<body name="marker" mocap="true"><geom size=".1" contype="0" conaffinity="0"/></body>'
BALL = '<body name="{}" pos="{} 0 1"><freejoint/><geom size=".1"/></body>'
PENDULUM = """<body name="rod"><joint name="swing" axis="0 1 0" damping=".1"/>
    <geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/></body>"""


@pytest.mark.parametrize("before", [MARKER, '<body name="table"><geom size=".1"/></body>', BALL.format("toy", 3)])
def test_scenery_before_a_robot_is_not_its_root(write, device, before):
    before = before.replace("<geom", '<geom type="sphere"')
    text = (ROBOTS / "ant.xml").read_text().replace("<worldbody>", f"<worldbody>{before}")
    part = load(RobotFile(write(text)))
    assert (next(iter(part.bodies)), part.floating) == ("torso", True)
    built = build_scene([part], [((1, 2, 3), None)], worlds=1, ground=True, device=device)
    assert built.model.joint_q.numpy()[part.free_joint[0] :][:3].tolist() == [1, 2, 3]
    assert built.model.body_q.numpy()[0, :3].tolist() == list(part.builder.body_q[0].p)


def test_the_user_names_the_root_among_equals(write, device):
    path = write(mjcf(MARKER + BALL.format("left", 0) + BALL.format("right", 1)))
    with pytest.raises(ValueError, match=r"'left', 'right' could be the root.*root='left'"):
        env_of(device, ArticulationCfg(path))
    with pytest.raises(ValueError, match="Unknown root body 'rihgt'"):
        load(RobotFile(path, root="rihgt"))
    asset = env_of(device, ArticulationCfg(RobotFile(path, root="right"), lin_vel=(2, 0, 0))).scene["asset0"]
    assert row(asset.data.root_link_pose_w)[0] == 1
    assert row(asset.data.body_com_vel_w)[:, 0].tolist() == [2, 0, 0]


@pytest.mark.parametrize("solver", ["fused", "mujoco"])
def test_a_floors_friction_counts_against_the_floor_alone(write, device, solver):
    ramp = '<geom type="box" size="2 .5 .1" pos="0 0 1" euler="0 15 0" friction=".05"/>'
    box = (
        '<body pos=".0518 0 1.1932" euler="0 15 0"><freejoint/><geom type="box" size=".1 .1 .1" friction=".05"/></body>'
    )
    text = mjcf(FLOOR + ramp + box)
    env = env_of(device, RigidObjectCfg(write(text)), solver=solver)
    asset = env.scene["asset0"]
    run(env, 200)
    assert in_c(text, 200).qpos[0] > 1
    assert row(asset.data.root_link_pose_w)[0] == pytest.approx(in_c(text, 200).qpos[0], rel=0.02)

    for friction in (None, 0.2):  # On the floor its 1 decides, until the task sets another.
        if friction:
            asset.set_friction(torch.tensor([[friction]]))
        asset.write_root_pose_to_sim(torch.tensor([[0, 5, 0.1, 0, 0, 0, 1]]))
        asset.write_root_velocity_to_sim(torch.tensor([[1.0, 0, 0, 0, 0, 0]]))
        run(env, 200)
        assert row(asset.data.root_link_pose_w)[0] == pytest.approx(1 / (2 * 9.81 * (friction or 1)), abs=0.012)


def test_without_a_floor_a_shapes_own_friction_decides_at_any_priority(write, simulate):
    box = '<body pos="0 0 .1"><freejoint/><geom type="box" size=".1 .1 .1" friction=".2" priority="-1"/></body>'
    sim = simulate(write(mjcf(box)))
    sim.state.joint_qd.assign(np.float32([1, 0, 0, 0, 0, 0]))
    for _ in range(200):
        sim.step()
    assert sim.state.joint_q.numpy()[0] == pytest.approx(1 / (2 * 9.81 * 0.2), abs=0.012)


def test_the_order_of_a_scene_changes_no_physics(simulate):
    ant, humanoid, speeds = ROBOTS / "ant.xml", (ROBOTS / "humanoid.xml", (30, 0, 1.3)), []
    for items, dofs in (([ant, humanoid], slice(14)), ([humanoid, ant], slice(-14, None))):
        sim = simulate(*items, solver="fused")
        speeds.append([(sim.step(), sim.state.joint_qd.numpy()[dofs].copy())[1] for _ in range(120)])
    np.testing.assert_allclose(*speeds, atol=5e-3)


def test_a_fixed_robot_inside_the_ground_is_refused_with_both_fixes(write, device):
    path = write(mjcf(PENDULUM))
    with pytest.raises(ValueError, match=r"'rod' starts 0\.02 m inside the ground.*pos.*ground=False"):
        env_of(device, ArticulationCfg(path))
    env = env_of(device, ArticulationCfg(path, pos=(0, 0, 1)))
    run(env, 400)
    assert row(env.scene["asset0"].data.joint_pos) == pytest.approx(in_c(mjcf(PENDULUM), 400).qpos, abs=1e-3)


def test_a_floating_robot_whose_file_has_no_floor_starts_on_the_ground(write, device):
    part = load(RobotFile(write(chain_urdf('lower="-1" upper="1"'), "arm.urdf")))
    assert build_scene([part], [(None, None)], worlds=1, ground=True, device=device).root_poses[0].p[
        2
    ] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("option", "name", "value"),
    [
        ('<option gravity="0 0 0"/>', "gravity", (0, 0, 0)),
        ('<option><flag gravity="disable"/></option>', "gravity", (0, 0, 0)),
        ('<option cone="elliptic"/>', "cone", "elliptic"),
        ('<option impratio="100"/>', "impratio", 100),
    ],
)
def test_a_files_options_hold_unless_the_task_sets_them(write, device, option, name, value):
    part, plain = (load(RobotFile(write(mjcf(PENDULUM, more)))) for more in (option, ""))

    def built(*parts, **given):
        return build_scene(parts, [(None, None)] * len(parts), worlds=1, ground=False, device=device, **given)

    scene = built(load(Sphere(0.1)), part)
    assert scene.options[name] == value
    assert scene.model.gravity.numpy()[0].tolist() == pytest.approx(scene.options["gravity"])
    with pytest.raises(ValueError, match=f"different values of {name}"):
        built(plain, part)
    assert built(plain, part, **{name: plain.options[name]}).options == plain.options


def flags(kind):
    return [name.partition("_")[2].lower() for name in kind.__members__ if "_" in name]


HARMLESS_FLAGS = (
    "warmstart sensor midphase eulerdamp autoreset nativeccd island multiccd energy fwdinv invdiscrete sleep"
)
EVERYTHING = mjcf(
    FLOOR + '<body name="a" pos="0 0 .09" gravcomp=".3"><geom name="g" size=".1"/>'
    '<joint name="j" type="slide" range=".01 1" stiffness="9" springref=".1" damping="3" frictionloss="1"/>'
    '<body><joint name="k" type="slide"/><geom name="h" size=".05" pos="0 0 .1"/></body></body>',
    '<equality><joint joint1="k" joint2="j" polycoef=".1 1"/></equality>'
    '<tendon><fixed name="t"><joint joint="j" coef="1"/></fixed></tendon><actuator><motor joint="j"/></actuator>'
    '<contact><pair geom1="g" geom2="h" margin="0"/></contact>{}',
)


@pytest.mark.parametrize(
    "flag",
    [f'{flag}="disable"' for flag in flags(mujoco.mjtDisableBit) if flag not in HARMLESS_FLAGS.split()]
    + [f'{flag}="enable"' for flag in flags(mujoco.mjtEnableBit) if flag not in HARMLESS_FLAGS.split()],
)
def test_each_flag_is_honoured_or_refused_by_name(write, simulate, flag):
    text = EVERYTHING.format(f"<option><flag {flag}/></option>")
    name = flag.partition("=")[0]
    if name in ("actuation", "refsafe", "override", "diagexact", "ipc", "speculative"):
        with pytest.raises(ValueError, match=f"(?i){name}"):
            load(RobotFile(write(text)))
        return
    sim = simulate(write(text), gravity=None)
    for _ in range(10):
        sim.step()
    np.testing.assert_allclose(sim.state.joint_qd.numpy(), in_c(text, 10).qvel, rtol=1e-3, atol=1e-4)


def test_each_field_of_the_model_is_kept_has_no_effect_or_is_refused_by_name():
    """Fields that the import lists as derived or as without effect are those that this test has to let through."""
    mj, let_through = mujoco.MjModel.from_xml_string(EVERYTHING.format("")), set()
    for field in dir(mj):
        prefix, _, name = field.partition("_")
        if (
            prefix in fields.KEPT
            and name not in fields.KEPT[prefix].split()
            and name
            and np.size(values := getattr(mj, field))
        ):
            before = values.copy()
            values.flat[-1] += 1
            try:
                fields.check_fields(mj)
                let_through.add(field)
            except ValueError as error:
                assert "is not supported" in str(error)
            values[:] = before
    spec = mujoco.MjSpec.from_string(EVERYTHING.format(""))
    elements = {"body": spec.bodies, "jnt": spec.joints, "geom": spec.geoms, "tendon": spec.tendons}
    elements |= {"dof": spec.joints, "pair": spec.pairs, "eq": spec.equalities, "actuator": spec.actuators}
    settable = {field for field in let_through if hasattr(elements[field.split("_")[0]][0], field.partition("_")[2])}
    drawing = {"group", "rgba", "width", "castshadow"}
    for_what_is_refused = {"actrange", "lengthrange", "cranklength", "ctrlspec", "signature"}
    assert {field.partition("_")[2] for field in settable} <= drawing | for_what_is_refused
    for name in ("density", "viscosity", "fricmix", "solmix"):
        setattr(mj.opt, name, 1)
        with pytest.raises(ValueError, match=f"<option {name}>"):
            fields.check_fields(mj)


def test_the_mujoco_solver_has_c_mujocos_pairs_beyond_32_colours(write, simulate):
    link = '<body pos=".3 0 0"><joint type="ball"/><geom size=".1"/>'
    pad = '<geom size="1.9" contype="2" conaffinity="0" mass="1"/>'
    floor = FLOOR.replace("/>", ' conaffinity="3"/>')
    text = mjcf(f'{floor}<body pos="0 0 2">{link * 40}{pad}{"</body>" * 41}')
    sim = simulate(write(text), contact_forces=True)
    sim.step()
    assert in_c(text, 1).ncon == 0 and not sim.body_contact_f.numpy().any()
    assert len(sim.solver.mjw_model.nxn_geom_pair_filtered) == 40 * 39 // 2 - 39 + 41


@pytest.mark.parametrize(
    ("limits", "kind", "stop"),
    [
        ('lower="0.3" upper="0.3"', "revolute", 0.3),
        ('upper="1"', "revolute", 1),
        ('lower="-1"', "revolute", 0),
        ('lower="-1" upper="1"', "continuous", None),
    ],
)
def test_a_urdfs_limits_default_to_zero(write, simulate, limits, kind, stop):
    sim = simulate(RobotFile(write(chain_urdf(limits, kind), "arm.urdf"), fixed_base=True), ground=False, gravity=0)
    sim.control.joint_f.fill_(0.3)
    for _ in range(200):
        sim.step()
    assert sim.state.joint_q.numpy()[0] == pytest.approx(5.025 if stop is None else stop, abs=0.02)


def test_the_default_pose_keeps_to_limits_and_leaders(write, device):
    bodies = "".join(
        f'<body pos="{x} 0 1"><joint name="{name}" {limits}/><geom size=".1"/></body>'
        for x, (name, limits) in enumerate(
            [("knee", 'range="-155 -45"'), ("tip", ""), ("follower", ""), ("leader", "")]
        )
    )
    gears = '<joint joint1="tip" joint2="follower" polycoef="0 2"/>'
    gears += '<joint joint1="follower" joint2="leader" polycoef=".1 -1"/>'
    path = write(mjcf(f"<body>{bodies}</body>", f"<equality>{gears}</equality>"))
    env = env_of(device, ArticulationCfg(path, joint_pos={"leader": 0.6}))
    data = env.scene["asset0"].data
    assert row(data.joint_pos) == pytest.approx([-np.pi / 4, -1.0, -0.5, 0.6])
    run(env, 1)
    assert np.abs(row(data.joint_vel)).max() < 1e-3
    with pytest.raises(ValueError, match=r"'follower' follows 'leader', so its default position is 0\.1"):
        env_of(device, ArticulationCfg(path, joint_pos={"follower": 0.6}))


@pytest.mark.parametrize("solver", ["fused", "mujoco"])
def test_hinges_of_one_body_need_not_be_at_right_angles(write, simulate, solver):
    text = mjcf(PENDULUM.replace("<geom", '<joint axis="1 1 0.5"/><geom'))
    sim = simulate(write(text), solver=solver, ground=False)
    for _ in range(40):
        sim.step()
    data = in_c(text, 40)
    mujoco.mj_forward(data.model, data)
    turn, spin = sim.state.body_q.numpy()[0, 3:], data.cvel[1, :3]
    assert turn == pytest.approx(np.roll(data.xquat[1], -1), abs=1e-4)
    assert sim.state.body_qd.numpy()[0] == pytest.approx([*data.cvel[1, 3:], *spin], abs=2e-3)


def test_generated_names_leave_the_files_own_alone(write):
    child = '<body><joint/><geom size=".1" mass="1"/></body>'
    text = mjcf(f'<body name="body_2"><joint name="joint_1" type="slide"/><geom size=".1" mass="5"/>{child}</body>')
    part = load(RobotFile(write(text)))
    assert {name: part.builder.body_mass[body] for name, body in part.bodies.items()} == {"body_2": 5, "body_2_": 1}
    assert part.joints == {"joint_1": 0, "joint_1_": 1}


def cube(write, name, side):
    data = trimesh.creation.box([side] * 3).export(file_type=name.rpartition(".")[2])
    return f'<geometry><mesh filename="{write(data, name).name}"/></geometry>'


@pytest.mark.parametrize("readable", [True, False])
@pytest.mark.filterwarnings("ignore:.*a visual mesh is missing or unreadable.*base")
def test_a_camera_sees_a_link_with_a_collada_visual(write, device, readable):
    visuals = (
        f'<visual>{cube(write, "shell.dae", 1.2)}</visual><visual><geometry><sphere radius=".001"/></geometry></visual>'
    )
    if not readable:
        write("<COLLADA", "shell.dae")
    collider = '<collision><geometry><box size="1 1 1"/></geometry></collision>'
    text = chain_urdf("").replace('<link name="base">', f'<link name="base">{visuals}{collider}')
    part = load(RobotFile(write(text, "arm.urdf"), fixed_base=True))
    model = build_scene([part], [(None, None)], worlds=1, ground=False, device=device).model
    camera = WorldCameras(model, 1, 1, (0.2, 0.2, 2), (0.2, 0.2, 0), 0.1, 9.0)
    camera.update(model.state())
    assert camera.depth.numpy()[0, 0] == pytest.approx(1.4 if readable else 1.5, abs=1e-4)


@pytest.mark.parametrize("name", ["part.dae", "part.ply", "part.glb", "part.stl"])
def test_collision_meshes_are_read_in_any_format_from_the_meshdir(write, name):
    collider = f"<collision>{cube(write, f'stuff/{name}', 0.4)}</collision>"
    text = chain_urdf("").replace(
        '<link name="base">', f'<mujoco><compiler meshdir="stuff"/></mujoco><link name="base">{collider}'
    )
    vertices = load(RobotFile(write(text, "arm.urdf"))).shapes.all[0].geometry["src"].vertices
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(0.2 * 3**0.5)


def test_meshes_of_one_name_in_two_folders_stay_apart(write):
    cube(write, "visual/part.stl", 0.4), cube(write, "collision/part.stl", 0.2)
    shapes = "".join(
        f'<{t}><geometry><mesh filename="{t}/part.stl"/></geometry></{t}>' for t in ("visual", "collision")
    )
    part = load(
        RobotFile(write(chain_urdf("").replace('<link name="base">', f'<link name="base">{shapes}'), "arm.urdf"))
    )
    sizes = [np.linalg.norm(shape.geometry["src"].vertices[0]) for shape in part.shapes.all[:2]]
    assert sizes == pytest.approx([0.2 * 3**0.5, 0.1 * 3**0.5])


def test_impossible_inertias_are_repaired_as_little_as_possible_with_one_warning(write):
    dummy = """<link name="gimbal"/><link name="hand"><inertial><mass value="1"/>
        <inertia ixx="1" iyy="2" izz="6" ixy="0" ixz="0" iyz="0"/></inertial></link>
        <joint name="roll" type="continuous"><parent link="arm"/><child link="gimbal"/></joint>
        <joint name="yaw" type="continuous"><parent link="gimbal"/><child link="hand"/><axis xyz="0 0 1"/></joint>"""
    with pytest.warns(UserWarning, match=r"nearest possible one \(hand\).*trace of it \(gimbal\)") as caught:
        part = load(RobotFile(write(chain_urdf("").replace("</robot>", dummy + "</robot>"), "arm.urdf")))
    assert len(caught) == 1
    assert part.builder.body_mass == pytest.approx([1, 1, 0, 1], abs=1e-5)
    assert np.diag(np.reshape(part.builder.body_inertia[3], (3, 3))) == pytest.approx([2, 3, 5], rel=1e-4)


def test_a_urdf_base_with_a_mass_of_zero_is_fixed(write):
    assert not load(RobotFile(write(chain_urdf("").replace('value="1"', 'value="0"', 1), "arm.urdf"))).floating


def test_sizes_that_mujoco_ignores_are_left_out(write):
    part = load(RobotFile(write(mjcf('<body><joint/><geom type="cylinder" size=".1 .2 .3"/></body>'))))
    assert list(part.shapes.all[0].geometry["scale"]) == pytest.approx([0.1, 0.2, 0])


@pytest.mark.parametrize("solver", ["fused", "mujoco"])
def test_a_file_of_scenery_is_an_asset_and_its_floor_may_lie_in_a_body(write, simulate, solver):
    room = f'<body pos="0 0 -1">{FLOOR}</body><geom type="box" size=".5 .5 .05" pos="0 0 -.5"/>'
    table = write(mjcf('<geom type="box" size=".5 .5 .05" pos="0 0 .2"/>'), "table.xml")
    balls = [(Sphere(0.1), (x, 0, z)) for x, z in ((0, -0.3), (2, -0.85), (4, 0.4))]
    sim = simulate(write(mjcf(room)), (table, (4, 0, 0)), *balls, solver=solver)
    for _ in range(100):
        sim.step()
    assert sim.state.body_q.numpy()[-3:, 2] == pytest.approx([-0.35, -0.9, 0.35], abs=2e-3)


def test_a_large_hull_is_built_without_a_limit_on_its_vertices(write):
    """With one, the time grows with the square of their number. A file's own small limit still holds."""
    write(trimesh.creation.icosphere(4).export(file_type="stl"), "ball.stl")
    body = '<body><freejoint/><geom type="mesh" mesh="ball"/></body>'
    for given, expected in (("", -1), ('maxhullvert="20"', 20)):
        part = load(RobotFile(write(mjcf(body, f'<asset><mesh file="ball.stl" {given}/></asset>'))))
        assert part.shapes.all[0].geometry["src"].maxhullvert == expected


def test_urdf_links_that_overlap_at_rest_do_not_collide_but_closed_fingers_do(write, device, tmp_path):
    def link(name, y, kind):
        return f"""<link name="{name}"><inertial><mass value="1"/><inertia ixx=".1" iyy=".1" izz=".1"/></inertial>
            <collision><geometry><box size=".1 .1 .1"/></geometry></collision></link>
            <joint name="{name}" type="{kind}"><parent link="arm"/><child link="{name}"/><origin xyz="0 {y} 1"/>
            <axis xyz="0 1 0"/><limit lower="-1" upper="1" effort="9" velocity="9"/></joint>""".replace(
            'izz=".1"', 'izz=".1" ixy="0" ixz="0" iyz="0"'
        )

    links = [
        ("left", 0, "prismatic"),
        ("right", 0.1, "prismatic"),
        ("cover", 2, "prismatic"),
        ("cable", 2.5, "prismatic"),
    ]
    path = write(chain_urdf("").replace("</robot>", "".join(link(*row) for row in links) + "</robot>"), "arm.urdf")
    source = RobotFile(path, fixed_base=True)
    env = env_of(device, ArticulationCfg(source, joint_pos={"cable": -0.45}), ground=False, gravity=(0, 0, 0))
    robot = env.scene["asset0"]
    run(env, 5)
    assert np.abs(row(robot.data.joint_vel)).max() < 1e-4
    robot.set_joint_effort_target(torch.tensor([[0.0, 2, -2, 0, 0]]))
    run(env, 100)
    assert np.abs(row(robot.data.joint_pos)[1:3]).max() < 2e-3
    saved = mujoco.MjModel.from_xml_path(str(save_source(source, tmp_path / "saved", [("cover", "cable")])))
    assert (saved.body("cover").id << 16) + saved.body("cable").id in saved.exclude_signature
