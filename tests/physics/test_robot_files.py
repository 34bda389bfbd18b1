"""Robot files give their own numbers however they were saved, or an error that names file and element."""

import math
import struct
from pathlib import Path

import gymnasium
import mujoco
import newton
import numpy as np
import pytest

import warpenv
from warpenv.physics import Box, RobotFile, Sphere, build_scene, load
from warpenv.physics.building.files import save_source

OURS = Path(warpenv.__file__).parent / "envs" / "robots"
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
STL = bytes(80) + struct.pack("<I", 4) + b"".join(struct.pack("<12fH", 0, 0, 0, *CORNERS[f].ravel(), 0) for f in FACES)

MJCF = """<mujoco>
  <default><default class="cord"><tendon stiffness="40"/></default></default>
  <worldbody>
    <body name="arm" pos="0 0 1" euler="0 0 90">
      <joint name="hinge" range="-90 90" damping="0.7"/>
      <inertial pos="0 0 0" mass="3" diaginertia="0.25 0.25 0.25"/>
      <geom name="ball" size="0.1"/>
    </body>
  </worldbody>
  <tendon><fixed name="cord" class="cord"><joint joint="hinge" coef="2"/></fixed></tendon>
  <actuator><position name="servo" joint="hinge" kp="100" dampratio="1" forcerange="-6 6"/></actuator>
</mujoco>
"""

INERTIAL = '<inertial><mass value="2"/><inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<?xml version="1.0"?>
<robot name="arm">
  <link name="base">{INERTIAL}<collision><geometry><box size="0.2 0.2 0.2"/></geometry></collision></link>
  <link name="arm">
    {INERTIAL}
    <collision><geometry><mesh filename="package://kit/meshes/arm.stl" scale="0.1 0.1 0.1"/></geometry></collision>
  </link>
  <link name="tip"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <joint name="hinge" type="revolute">
    <parent link="base"/><child link="arm"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="2" effort="7" velocity="3"/><dynamics damping="0.4" friction="0.1"/>
  </joint>
  <joint name="mount" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="0.1 0 0"/></joint>
</robot>
"""

SAVED = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
}


def model_of(part, device, pose=(None, None)):
    return build_scene([part], [pose], worlds=2, ground=True, gravity=(0, 0, -9.81), device=device).model


def numbers(part, *columns):
    return [getattr(part.builder, f"joint_{column}")[-1] for column in columns]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_mjcf_keeps_its_numbers(write, save):
    part = load(RobotFile(write(save(MJCF.replace("hinge", "épaule 肩")), "my röbots/an arm.xml")))
    assert (part.bodies, part.joints, part.tendons) == ({"arm": 0}, {"épaule 肩": 0}, {"cord": 0})
    assert part.builder.body_mass == [3]
    found = numbers(part, "limit_upper", "damping", "target_ke", "target_kd", "effort_limit")
    assert found == pytest.approx([math.pi / 2, 0.7, 100, 10, 6])
    assert part.builder.custom_attributes["mujoco:tendon_stiffness"].values == [40]
    assert list(part.builder.body_q[0])[3:] == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])


@pytest.mark.parametrize("suffix", ["xml", "XML", "mjcf"])
def test_mjcf_includes_and_meshes_are_relative_to_the_file(write, monkeypatch, tmp_path, suffix):
    write(STL, "a b/mésh dir/wedge.stl")
    write('<mujocoinclude><body name="wedge"><freejoint/><geom type="mesh" mesh="wedge"/></body></mujocoinclude>',
          "a b/parts/body.xml")  # fmt: skip
    write(
        '<mujoco><compiler meshdir="mésh dir"/><asset><mesh file="wedge.stl" scale=".3 .3 .3"/></asset>'
        '<worldbody><include file="parts/body.xml"/></worldbody></mujoco>',
        f"a b/scene.{suffix}",
    )
    monkeypatch.chdir(tmp_path)
    assert load(RobotFile(f"a b/scene.{suffix}")).builder.body_mass == pytest.approx([1000 * 0.3**3 / 6])


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("package", "mesh"),
    [("kit", "package://kit/meshes"), ("kit-main", "package://kit/meshes"), ("kit", "../meshes")],
)
def test_urdf_keeps_its_numbers(write, save, package, mesh):
    write(STL, f"my röbots/{package}/meshes/arm.stl")
    text = URDF.replace("package://kit/meshes", mesh).replace('"hinge"', '"épaule"')
    part = load(RobotFile(write(save(text), f"my röbots/{package}/urdf/arm.urdf")))
    assert (list(part.bodies), part.joints, part.floating) == (["base", "arm", "tip"], {"épaule": 6}, True)
    assert part.builder.body_mass == [2, 2, 0]
    assert numbers(part, "limit_lower", "limit_upper", "effort_limit", "damping", "friction") == [-1, 2, 7, 0.4, 0.1]
    assert numbers(part, "velocity_limit") == [3]
    assert np.ptp(part.shapes.all[1].geometry["src"].vertices, axis=0).max() == pytest.approx(0.13, abs=0.02)


def test_a_text_stl_reads_like_a_binary_one(write):
    loops = ["".join(f"vertex {x:e} {y:e} {z:e}\r\n" for x, y, z in CORNERS[face]) for face in FACES]
    facets = "".join(f"facet normal 0 0 0\r\nouter loop\r\n{loop}endloop\r\nendfacet\r\n" for loop in loops)
    write(f"solid wedge\r\n{facets}endsolid wedge\r\n", "meshes/arm.stl")
    mjcf = """<mujoco><compiler meshdir="meshes"/><asset><mesh file="arm.stl" scale=".3 .3 .3"/></asset>
        <worldbody><body><freejoint/><geom type="mesh" mesh="arm"/></body></worldbody></mujoco>"""
    assert load(RobotFile(write(mjcf))).builder.body_mass == pytest.approx([1000 * 0.3**3 / 6])
    assert len(load(RobotFile(write(URDF, "arm.urdf"))).shapes.all[1].geometry["src"].vertices) == 4


def test_a_urdf_may_have_undeclared_prefixes_and_a_negative_effort(write):
    write(STL, "meshes/arm.stl")
    text = URDF.replace("</robot>", '<gazebo><sensor:camera name="eye"/></gazebo></robot>').replace('"7"', '"-1"')
    assert numbers(load(RobotFile(write(text, "arm.urdf"))), "effort_limit")[0] >= 1e6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (URDF.replace("<dynamics", '<mimic joint="hinje"/><dynamics'), "joint 'hinge': it mimics 'hinje'"),
        (URDF.replace("</robot>", '<xacro:property name="m" value="1"/></robot>'), "xacro"),
        (MJCF.replace("</actuator>", '<velocity joint="hinge"/></actuator>'), "actuator 'servo': a forcerange"),
    ],
    ids=["mimic", "xacro", "two servos"],
)
def test_what_would_be_misread_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        load(RobotFile(write(text)))


def test_an_asset_keeps_its_height_above_its_own_floor(write, simulate):
    def ball(floor):
        body = f'<body pos="{floor * 9} 0 {floor + 0.1}"><freejoint/><geom size=".1"/></body>'
        plane = f'<geom type="plane" size="0 0 1" pos="0 0 {floor}"/>'
        return write(f"<mujoco><worldbody>{plane}{body}</worldbody></mujoco>", f"{floor}.xml")

    assert simulate(ball(0.0), ball(-0.3)).state.body_q.numpy()[:, 2] == pytest.approx([0.1, 0.1])


@pytest.mark.parametrize("how", ["world link", "fixed_base"])
def test_a_fixed_urdf_base_does_not_collide_with_its_first_link(write, device, how):
    write(STL, "meshes/arm.stl")
    world = '<link name="world"/><joint name="w" type="fixed"><parent link="world"/><child link="base"/></joint>'
    text = URDF.replace("</robot>", world + "</robot>") if how == "world link" else URDF
    part = load(RobotFile(write(text, "arm.urdf"), fixed_base=True if how == "fixed_base" else None))
    assert not part.floating
    assert sorted(model_of(part, device).shape_contact_pairs.numpy().tolist()) == [[1, 6], [2, 6], [4, 6], [5, 6]]


def test_a_urdf_mimic_joint_follows(write, simulate):
    def finger(name, mimic):
        return (
            f'<link name="{name}">{INERTIAL}</link><joint name="{name}" type="continuous">'
            f'<parent link="world"/><child link="{name}"/>{mimic}</joint>'
        )

    mimic = '<mimic joint="a" multiplier="-2" offset="0.1"/>'
    sim = simulate(write(f'<robot name="r"><link name="world"/>{finger("a", "")}{finger("b", mimic)}</robot>'))
    sim.control.joint_f.assign(np.float32([1, 0]))
    for _ in range(80):
        sim.step()
    a, b = sim.state.joint_q.numpy()
    assert a > 0.1
    assert b == pytest.approx(0.1 - 2 * a, abs=2e-3)
    assert sim.model.custom_frequency_counts["mujoco:equality_constraint"] == 1


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (MJCF.replace("</body>", ""), "broken XML.*line 9"),
        ("", "broken XML"),
        ("<sdf/>", "<sdf>"),
        ("<mujoco/>", "no body"),
        (MJCF.replace('mass="3"', 'mass="0"'), "mass.*arm"),
        (MJCF.replace('damping="0.7"', 'damping="nan"'), "joint 'hinge'.*NaN"),
        (MJCF.replace("<worldbody>", '<asset><mesh file="gone.stl"/></asset><worldbody>'), "gone.stl"),
        (MJCF.replace("<worldbody>", '<include file="gone.xml"/><worldbody>'), "gone.xml"),
        (MJCF.replace("<worldbody>", '<option viscosity="1"/><worldbody>'), "viscosity"),
        (MJCF.replace("<worldbody>", '<option><flag refsafe="disable"/></option><worldbody>'), "flag refsafe"),
        (MJCF.replace('"-6 6"', '"-1 6"'), "joint 'hinge'.*not symmetric"),
        (MJCF.replace("<position", '<intvelocity actrange="-1 1"'), "actuator 'servo'.*activation"),
        (MJCF.replace('size="0.1"', 'size="0.1" adhesion="1"'), "geom 'ball'.*adhesion"),
        (URDF.replace("collision>", "ignored>").replace(INERTIAL, ""), "base 'base' has no mass.*fixed_base"),
        (URDF, "link 'arm'.*arm.stl"),
        (URDF.replace("mesh filename", 'sphere radius="1" was').replace(INERTIAL + "\n", ""), "'arm'.*has no mass"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_bad_file_is_refused_by_name(write, text, named):
    with pytest.raises(ValueError, match=f"(?s)faulty.xml: .*{named}"):
        load(RobotFile(write(text, "faulty.xml")))


def test_a_missing_file_and_a_bad_primitive_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load(RobotFile(tmp_path / "absent.xml"))
    for make in (lambda: Sphere(0), lambda: Box((1, 1, 1), mass=math.nan), lambda: Sphere(1, friction=-1)):
        with pytest.raises(ValueError, match="must be"):
            make()


@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")
@pytest.mark.parametrize(
    ("path", "mass", "dofs"),
    [
        (OURS / "ant.xml", 0.911, 14),
        (OURS / "humanoid.xml", 40.84, 27),
        (OURS / "go2.xml", 15.206, 18),
        (OURS / "ur10.xml", 32.7, 6),
        (GYMNASIUM / "half_cheetah.xml", 14, 9),
        (GYMNASIUM / "humanoid.xml", 42.116, 23),
    ],
)
def test_masses(path, mass, dofs):
    builder = load(RobotFile(path)).builder
    assert (sum(builder.body_mass), builder.joint_dof_count) == (pytest.approx(mass, rel=2e-4), dofs)


@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")
@pytest.mark.parametrize(
    "path",
    [path for folder in (OURS, GYMNASIUM) for path in sorted(folder.glob("*.xml")) if path.stem != "swimmer"],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_the_numbers_of_a_model_are_those_that_c_mujoco_compiles(path, device):
    mj, part = mujoco.MjModel.from_xml_path(str(path)), load(RobotFile(path))
    model, bodies, dofs = model_of(part, device), list(part.bodies.values()), list(part.joints.values())

    def check(name, ids, expected):
        np.testing.assert_allclose(getattr(model, name).numpy()[ids], expected, rtol=1e-5, atol=1e-7, err_msg=name)

    axes = np.empty((mj.nbody, 3, 3))
    for matrix, quat in zip(axes, mj.body_iquat, strict=True):
        mujoco.mju_quat2Mat(matrix.reshape(9), quat)
    check("body_mass", bodies, mj.body_mass[1:])
    check("body_com", bodies, mj.body_ipos[1:])
    check("body_inertia", bodies, np.einsum("bij,bj,bkj->bik", axes, mj.body_inertia, axes)[1:])

    joints = np.flatnonzero(mj.jnt_type != mujoco.mjtJoint.mjJNT_FREE)
    ranges = mj.jnt_range - mj.qpos0[mj.jnt_qposadr, None]
    lower, upper = np.where(mj.jnt_limited[:, None], ranges, [-newton.MAXVAL, newton.MAXVAL])[joints].T
    check("joint_limit_lower", dofs, lower)
    check("joint_limit_upper", dofs, upper)
    check("joint_stiffness", dofs, mj.jnt_stiffness[joints])
    check("joint_damping", dofs, mj.dof_damping[mj.jnt_dofadr[joints]])
    check("joint_armature", dofs, mj.dof_armature[mj.jnt_dofadr[joints]])

    on_joint = mj.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    mj.actuator_gear[~on_joint] = 0  # A tendon's servo is no part of a joint's drive.
    mj.actuator_ctrllimited[mj.actuator_ctrlrange.prod(axis=1) > 0] = False  # The probes lie around 0.

    def effort(control=0.0, position=0.0, velocity=0.0):
        data = mujoco.MjData(mj)
        data.ctrl, data.qpos[mj.jnt_qposadr[joints]], data.qvel = control, position, velocity
        mujoco.mj_forward(mj, data)
        return data.qfrc_actuator[mj.jnt_dofadr[joints]]

    stiffness, driven = -effort(position=1e-3) / 1e-3, np.isin(joints, mj.actuator_trnid[on_joint, 0])
    check("joint_target_ke", dofs, stiffness)
    check("joint_target_kd", dofs, -effort(velocity=1e-3) / 1e-3)
    check("joint_effort_limit", np.array(dofs)[driven], abs(effort(control=1e9, position=-1e3))[driven])
    gears = np.where(driven & (stiffness == 0), effort(control=1e-3) / 1e-3, 1.0)
    assert [drive.gear for drive in part.drives.values()] == pytest.approx(gears)


def test_gymnasiums_swimmer_is_refused_for_its_fluid():
    with pytest.raises(ValueError, match=r"swimmer\.xml: .*<option viscosity>"):
        load(RobotFile(GYMNASIUM / "swimmer.xml"))


def test_the_ur10_flange_is_where_its_link_lengths_put_it():
    part = load(RobotFile(OURS / "ur10.xml"))
    expected = [0.612 + 0.5723, 0.163941 + 0.0922, 0.1273 - 0.1157]
    assert list(part.builder.body_q[part.bodies["ee_link"]])[:3] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("fixed_base", [None, True])
def test_a_pose_places_the_root_in_every_world(device, fixed_base):
    part = load(RobotFile(OURS / "ant.xml", fixed_base))
    model = model_of(part, device, ((1, 2, 3), (0, 0, 1, 1)))
    state = model.state()
    newton.eval_fk(model, state.joint_q, state.joint_qd, state)
    poses = state.body_q.numpy().reshape(2, -1, 7)
    np.testing.assert_allclose(poses[1, 0], [1, 2, 3, 0, 0, 0.5**0.5, 0.5**0.5], atol=1e-6)
    np.testing.assert_allclose(poses[1, part.bodies["front_left_leg"], :3], [0.8, 2.2, 3], atol=1e-6)
    np.testing.assert_allclose(model.body_q.numpy(), state.body_q.numpy(), atol=1e-6)


def test_self_collisions_can_be_switched_off(device):
    counts = [
        len(model_of(load(RobotFile(OURS / "humanoid.xml", self_collisions=on)), device).shape_contact_pairs)
        for on in (False, True)
    ]
    assert counts[0] == 2 * 19 < counts[1]


def test_usd(write):
    pytest.importorskip("pxr")
    bodies = "".join(
        f"""def Sphere "{name}" (apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI", "PhysicsCollisionAPI"]) {{
            double radius = 0.1
            float physics:mass = {mass}
        }}\n"""
        for name, mass in (("base", 2), ("arm", 3))
    )
    text = f"""#usda 1.0
    (metersPerUnit = 1
    upAxis = "Z")
    def Xform "robot" (prepend apiSchemas = ["PhysicsArticulationRootAPI"]) {{
        {bodies}
        def PhysicsRevoluteJoint "hinge" {{
            rel physics:body0 = </robot/base>
            rel physics:body1 = </robot/arm>
            float physics:lowerLimit = -90
            float physics:upperLimit = 45
        }}
    }}"""
    for fixed in (False, True):
        part = load(RobotFile(write(text, "arm.usda"), fixed))
        assert (part.bodies, list(part.joints), part.floating) == ({"base": 0, "arm": 1}, ["hinge"], not fixed)
        assert part.builder.body_mass == pytest.approx([2, 3])
        assert numbers(part, "limit_lower", "limit_upper") == pytest.approx([-math.pi / 2, math.pi / 4])


def test_a_urdf_saved_as_mjcf_stands_alone(write, tmp_path):
    mesh = write(STL, "kit/meshes/arm.stl")
    save_source(RobotFile(write(URDF, "kit/arm.urdf"), fixed_base=True), tmp_path / "saved.xml")
    mesh.unlink()
    mj = mujoco.MjModel.from_xml_path(str(tmp_path / "saved.xml"))
    data = mujoco.MjData(mj)
    mujoco.mj_forward(mj, data)
    assert (mj.nv, mj.body_mass.tolist(), data.ncon) == (1, [0, 2, 2, 0], 0)
    corners = np.empty((4, 3))
    for corner, vertex in zip(corners, mj.mesh_vert, strict=True):
        mujoco.mju_rotVecQuat(corner, vertex.astype(float), mj.geom_quat[1])
    assert sorted((corners + mj.geom_pos[1]).round(4).tolist()) == sorted((0.1 * CORNERS).tolist())


@pytest.mark.parametrize("self_collisions", [False, True])
def test_a_saved_file_keeps_the_choice_of_self_collisions(tmp_path, self_collisions):
    save_source(RobotFile(OURS / "humanoid.xml", self_collisions=self_collisions), tmp_path / "saved.xml")
    mj = mujoco.MjModel.from_xml_path(str(tmp_path / "saved.xml"))
    data = mujoco.MjData(mj)
    data.joint("right_hip_x").qpos = 0.4
    mujoco.mj_forward(mj, data)
    assert bool(data.ncon) == self_collisions
