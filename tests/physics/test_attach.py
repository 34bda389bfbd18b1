"""A file with others attached is the model that C MuJoCo makes of one merged file."""

import copy
import dataclasses
import itertools
import pickle
import shutil

import mujoco
import numpy as np
import pytest
from file_scenes import chain_urdf

from warpenv.assets import ArticulationCfg
from warpenv.assets.members import load_members
from warpenv.physics import Attachment, Box, RobotFile, Sphere, build_scene, load
from warpenv.physics.building.fields import KEPT
from warpenv.physics.building.files import save_source
from warpenv.physics.fused import SolverFused
from warpenv.rl.archive.folder import TaskFolder
from warpenv.rl.tasks import LiveTask, StoredTask

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*settotalmass", "ignore::ResourceWarning")

FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'
QUARTER_TURN = (0.0, 0.0, 0.5**0.5, 0.5**0.5)


def tetrahedron(size):
    return f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


# The two files give the same names to a mesh, a material, a class, a geom and an actuator.
ARM = """<mujoco><compiler angle="radian" meshdir="shapes"/>
    <default><joint damping="3"/><geom material="paint" mass="2"/><default class="link"><joint armature=".2"/></default>
    </default><asset><mesh file="part.obj"/><material name="paint" rgba="1 0 0 1"/></asset>
    <worldbody><geom name="floor" type="plane" size="0 0 1"/>
      <body name="base" pos="0 0 1" childclass="link"><geom size=".05"/>
        <body name="upper" pos=".3 0 0"><joint name="shoulder" axis="0 1 0" range="-1 1"/><geom size=".05"/>
          <body name="wrist" pos=".3 0 0"><joint name="twist" axis="1 0 0"/><geom name="shell" type="mesh" mesh="part"/>
            <site name="flange" pos=".2 0 0" euler="0 1.5707963267948966 0"/></body></body></body>
      <body name="ball" pos="0 1 .1"><freejoint name="loose"/><geom size=".1"/></body></worldbody>
    <actuator><position name="drive" joint="shoulder" kp="40"/></actuator>
    <keyframe><key name="home" qpos=".3 .4 0 2 .1 1 0 0 0"/></keyframe></mujoco>"""
HAND = """<mujoco><compiler eulerseq="zyx" meshdir="shapes"/><option cone="elliptic" impratio="10" timestep=".001"/>
    <default><default class="link"><joint range="0 45" axis="1 0 0" armature=".01"/><tendon damping=".5"/></default>
    </default>
    <asset><mesh file="part.obj"/><material name="paint" rgba="0 0 1 1"/></asset>
    <worldbody><light/><geom name="floor" type="plane" size="0 0 1"/><geom name="wall" size=".1" pos="1 0 0"/>
      <body name="ball" pos="1 1 1"><joint name="twist"/><geom name="toy" size=".1"/></body>
      <body name="handle" mocap="true"/>
      <body name="palm" pos="0 0 .7" euler="10 20 30" childclass="link"><freejoint name="loose"/>
        <geom name="shell" type="mesh" mesh="part" material="paint"/><site name="grasp" pos="0 0 .1"/>
        <body name="left" pos="0 .1 .1" euler="90 0 90"><joint name="left"/><geom name="l" size=".02"/></body>
        <body name="right" pos="0 -.1 .1"><joint name="right"/><geom name="r" size=".02"/></body></body></worldbody>
    <tendon><fixed name="grip" class="link"><joint joint="left" coef="1"/><joint joint="right" coef="1"/></fixed>
    </tendon><equality><weld body1="handle" body2="palm"/><joint joint1="right" joint2="left"/></equality>
    <contact><exclude body1="left" body2="right"/><pair geom1="l" geom2="r" friction="2 2"/>
      <pair geom1="l" geom2="toy"/><pair geom1="l" geom2="wall"/><pair geom1="floor" geom2="r" friction=".3 .3"/>
    </contact><actuator><position name="drive" tendon="grip" kp="5"/></actuator>
    <sensor><touch site="grasp"/></sensor>
    <keyframe><key name="home" qpos="1 5 5 5 1 0 0 0 .2 .2"/><key name="shut" qpos="0 0 0 0 1 0 0 0 .7 .7"/></keyframe>
    </mujoco>"""
MERGED = """<mujoco><compiler angle="radian"/><option cone="elliptic" impratio="10"/>
    <asset><mesh name="a" file="arm/shapes/part.obj"/><mesh name="b" file="hand/shapes/part.obj"/></asset>
    <worldbody><geom name="floor" type="plane" size="0 0 1"/>
      <body name="base" pos="0 0 1"><geom size=".05" mass="2"/>
        <body name="upper" pos=".3 0 0"><geom size=".05" mass="2"/>
          <joint name="shoulder" axis="0 1 0" range="-1 1" damping="3" armature=".2"/>
          <body name="wrist" pos=".3 0 0"><joint name="twist" axis="1 0 0" damping="3" armature=".2"/>
            <geom type="mesh" mesh="a" mass="2"/><site pos=".2 0 0" euler="0 1.5707963267948966 0"/>
            <body name="{0}palm" pos=".25 0 0" quat=".5 .5 .5 .5"><geom type="mesh" mesh="b"/><site pos="0 0 .1"/>
              <body name="{0}left" pos="0 .1 .1" quat=".5 .5 .5 .5"><geom name="l" size=".02"/>
                <joint name="{0}left" armature=".01" axis="1 0 0" range="0 .7853981634"/></body>
              <body name="{0}right" pos="0 -.1 .1"><geom name="r" size=".02"/>
                <joint name="{0}right" armature=".01" axis="1 0 0" range="0 .7853981634"/></body>
      </body></body></body></body>
      <body name="ball" pos="0 1 .1"><freejoint name="loose"/><geom size=".1" mass="2"/></body></worldbody>
    <tendon><fixed name="{0}grip" damping=".5">
      <joint joint="{0}left" coef="1"/><joint joint="{0}right" coef="1"/></fixed></tendon>
    <equality><joint joint1="{0}right" joint2="{0}left"/></equality>
    <contact><exclude body1="{0}left" body2="{0}right"/><pair geom1="l" geom2="r" friction="2 2"/>
      <pair geom1="floor" geom2="r" friction=".3 .3"/></contact>
    <actuator><position joint="shoulder" kp="40"/><general tendon="{0}grip" gainprm="5" biastype="affine"
      biasprm="0 -5"/></actuator></mujoco>"""


@pytest.fixture
def arm(write):
    write(tetrahedron(0.1), "arm/shapes/part.obj")
    return write(ARM, "arm/robot.xml")


@pytest.fixture
def hand(write):
    write(tetrahedron(0.05), "hand/shapes/part.obj")
    return write(HAND, "hand/robot.xml")


def spec(world, more=""):
    return mujoco.MjSpec.from_string(f"<mujoco><worldbody>{world}</worldbody>{more}</mujoco>")


def chain(name, *geoms, world="", more="", root=""):
    """Balls 0.3 apart along x, each on a hinge of the one before. Bodies and geoms are `name` and a number."""
    hinge = '<joint name="{}" range="-30 30" stiffness="2" damping="1" frictionloss=".1"/>'
    links = [
        f'<body name="{name}{k}" pos="{".3 0 0" if k else "0 0 1"}">{hinge.format(f"{name}{k}") if k else root}'
        f'<geom name="{name}{k}" size=".05" {geom}/>'
        for k, geom in enumerate(geoms)
    ]
    return spec(world + "".join(links) + "</body>" * len(geoms), more)


def joined(parent, child, mount, **settings):
    return RobotFile(parent, attach=[Attachment(child, mount, pos=(0.3, 0, 0))], **settings)


def bits(contype, conaffinity):
    return f'contype="{contype}" conaffinity="{conaffinity}"'


def assert_same(mj, other, tolerance=1e-6):
    """Inertia is compared as a mass matrix, and a mesh by its size, since neither has unique axes."""
    loose = ("body_iquat", "geom_quat", "geom_contype", "geom_conaffinity")
    fields = [f"{kind}_{name}" for kind, names in KEPT.items() for name in names.split()]
    for field in [*fields, "site_pos", "site_quat", "wrap_objid", "wrap_prm"]:
        if field not in loose:
            np.testing.assert_allclose(getattr(mj, field), getattr(other, field), tolerance, tolerance, err_msg=field)
    states = [mujoco.MjData(mj), mujoco.MjData(other)]
    for model, data in zip((mj, other), states, strict=True):
        data.ctrl[:] = 0.5
        mujoco.mj_step(model, data, 50)
        assert data.time == pytest.approx(50 * model.opt.timestep)  # MuJoCo starts over if it blows up.
    np.testing.assert_allclose(states[0].M, states[1].M, 10 * tolerance, tolerance)
    np.testing.assert_allclose(states[0].qpos, states[1].qpos, atol=10 * tolerance)


def contacts(source, tmp_path):
    """The pairs of geoms that may touch. C MuJoCo must find the same in the export, with every ball made huge."""
    part = load(source)
    shapes = part.colliding_shapes()
    found = {(shapes.all[a].label, shapes.all[b].label) for a, b in np.argwhere(shapes.touching)}
    found |= {(shapes.all[a].label, shapes.all[b].label) for a, b, _ in shapes.pairs}
    found |= {("floor", shape.label) for shape in shapes.all if shape.on_floor}
    saved = mujoco.MjSpec.from_file(str(save_source(source, tmp_path / "saved", part.apart())))
    if not part.floor:
        saved.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for geom in saved.geoms:
        geom.size[0] = 10
    data = mujoco.MjData(mj := saved.compile())
    mujoco.mj_forward(mj, data)
    in_c = {" ".join(sorted(mj.geom(geom).name for geom in pair)) for pair in data.contact.geom}
    assert in_c == {" ".join(sorted(pair)) for pair in found}
    return in_c


@pytest.mark.parametrize("prefix", ["", "hand/"])
def test_an_arm_and_a_hand_are_their_merged_file(arm, hand, write, tmp_path, prefix):
    source = RobotFile(arm, attach=[Attachment(hand, "flange", prefix=prefix, pos=(0, 0, 0.05), rot=QUARTER_TURN)])
    merged = mujoco.MjModel.from_xml_path(str(write(MERGED.format(prefix))))
    part = load(source)
    assert_same(part.mj, merged)
    assert list(part.bodies) == [merged.body(body).name for body in range(1, merged.nbody)]
    assert list(part.joints) == ["shoulder", "twist", f"{prefix}left", f"{prefix}right"]
    assert (list(part.sites), list(part.tendons)) == (["flange", f"{prefix}grasp"], [f"{prefix}grip"])
    assert part.options == {"gravity": (0, 0, -9.81), "cone": "elliptic", "impratio": 10}
    colors = [shape.geometry["color"] for shape in part.shapes.all[2:5]]
    assert colors == [(1, 0, 0), (0, 0, 1), (0.5, 0.5, 0.5)] and part.mj.nlight == 0
    assert not SolverFused.unsupported(build_scene([part], [(None, None)], worlds=1, ground=True, device="cpu").model)

    saved = save_source(source, tmp_path / "saved", part.apart())
    for file in (arm, hand):
        shutil.rmtree(file.parent)
    exported = mujoco.MjModel.from_xml_path(str(saved))
    assert_same(exported, merged, 1e-5)
    assert (exported.geom_matid >= 0).tolist() == (part.mj.geom_matid >= 0).tolist()


def test_a_file_goes_on_twice_and_brings_its_own_attachments(arm, hand):
    tooled = RobotFile(hand, attach=[Attachment(Box((0.02, 0.02, 0.02), mass=0.3), "grasp", prefix="tool/")])
    both = [Attachment(tooled, "flange", prefix="a/"), Attachment(tooled, "upper", prefix="b/", pos=(0, 0.4, 0))]
    part = load(RobotFile(arm, attach=[*both, Attachment(Sphere(0.01, mass=0.7), "a/left", pos=(0.1, 0, 0))]))
    mj, alone = part.mj, load(RobotFile(hand)).mj
    parents = {name: mj.body(mj.body(name).parentid[0]).name for name in ("a/palm", "b/palm", "b/tool/box", "sphere")}
    assert parents == {"a/palm": "wrist", "b/palm": "upper", "b/tool/box": "b/palm", "sphere": "a/left"}
    assert mj.body("b/tool/box").pos == pytest.approx([0, 0, 0.1]) and mj.body("b/palm").pos == pytest.approx(
        [0, 0.4, 0]
    )
    assert mj.body("base").subtreemass == pytest.approx(6 + 2 * (alone.body("palm").subtreemass + 0.3) + 0.7)
    assert sorted(part.tendons) == ["a/grip", "b/grip"] and (mj.nv, mj.neq, mj.nu) == (12, 2, 3)


def test_made_up_names_do_not_clash():
    nameless = spec('<body><joint/><geom size=".1"/></body>')
    part = load(joined(nameless, nameless, "body_1"))
    assert (list(part.bodies), list(part.joints)) == (["body_1", "body_1_"], ["joint_0", "joint_0_"])


@pytest.mark.parametrize(
    "setting",
    ['settotalmass="5"', 'boundmass="3"', 'boundinertia="2"', 'inertiafromgeom="true"', 'inertiagrouprange="0 1"'],
)
@pytest.mark.parametrize("owner", ["a", "b"])
def test_inertia_settings_stay_within_their_file(tmp_path, monkeypatch, setting, owner):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning about settotalmass to the working directory.
    inertial = '<inertial pos="0 0 0" mass="1" diaginertia=".1 .1 .1"/>'
    files = {
        name: chain(
            name, "", 'group="2"/><geom size=".04"', root=inertial, more=f"<compiler {setting}/>" * (name == owner)
        )
        for name in "ab"
    }
    source = joined(*files.values(), "a1")
    alone = [file.compile() for file in files.values()]
    assert len({(*own.body_mass, *own.body_inertia.flat) for own in alone}) == 2
    for mj in (load(source).mj, mujoco.MjModel.from_xml_path(str(save_source(source, tmp_path / "saved")))):
        for field in ("body_mass", "body_inertia"):
            expected = np.concatenate([getattr(own, field)[1:] for own in alone])
            np.testing.assert_allclose(getattr(mj, field)[1:], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("flag", "field"),
    [
        ("limit", "jnt_limited"),
        ("spring", "jnt_stiffness"),
        ("damper", "dof_damping"),
        ("frictionloss", "dof_frictionloss"),
        ("equality", "eq_active0"),
        ("constraint", "eq_active0"),
        ("clampctrl", "actuator_ctrllimited"),
    ],
)
@pytest.mark.parametrize("owner", ["a", "b"])
def test_a_flag_switches_off_only_its_own_files(flag, field, owner):
    more = '<equality><joint joint1="{0}1"/></equality><actuator><position joint="{0}1" inheritrange="1"/></actuator>'
    off = f'<option><flag {flag}="disable"/></option>'
    mj = load(joined(*(chain(name, "", "", more=more.format(name) + off * (name == owner)) for name in "ab"), "a1")).mj
    assert getattr(mj, field).astype(bool).tolist() == [owner != "a", owner != "b"]
    np.testing.assert_allclose(mj.actuator_ctrlrange, np.radians([[-30, 30]] * 2))


@pytest.mark.parametrize(
    ("name", "first", "second", "chosen"),
    [
        ("impratio", 'impratio="3"', 'impratio="10"', 5.0),
        ("gravity", "", 'gravity="0 0 0"', (0, 0, -1)),
        ("gravity", '><flag gravity="disable"/></option><option', "", (0, 0, -1)),
    ],
)
def test_the_task_chooses_between_options_that_disagree(name, first, second, chosen):
    files = [chain(name, "", "", more=f"<option {option}/>") for name, option in (("a", first), ("b", second))]
    scene = {"parts": [load(joined(*files, "a1"))], "poses": [(None, None)], "worlds": 1, "ground": True}
    with pytest.raises(ValueError, match=f"different values of {name}.*Set {name} in the task"):
        build_scene(**scene, device="cpu")
    assert build_scene(**scene, device="cpu", **{name: chosen}).options[name] == chosen


@pytest.mark.parametrize("floor", [FLOOR.format(bits(4, 0)), ""])
def test_bits_act_within_each_file_and_against_its_own_floor(tmp_path, floor):
    parent = chain("a", bits(0, 0), bits(1, 4), bits(0, 0), bits(2, 0), bits(0, 0), bits(0, 0), world=floor)
    child = chain("b", bits(8, 2), bits(0, 0), bits(1, 1), bits(0, 0), bits(2, 2), world=FLOOR.format(bits(1, 1)))
    across = {f"{a} {b}" for a, b in itertools.product(("a1", "a3"), ("b0", "b2", "b4"))}
    grounded = {"a1 floor", "b2 floor"} | (set() if floor else {"a3 floor"})
    assert contacts(joined(parent, child, "a5"), tmp_path) == across | grounded | {"b0 b4"}


@pytest.mark.parametrize("floor", [FLOOR.format(bits(0, 0)), ""])
def test_a_pair_with_the_dropped_floor_still_meets_the_ground(tmp_path, floor):
    pair = '<contact><pair geom1="floor" geom2="b1"/></contact>'
    child = chain("b", bits(0, 0), bits(0, 0), world=FLOOR.format(""), more=pair)
    assert contacts(joined(chain("a", bits(0, 0), bits(0, 0), world=floor), child, "a1"), tmp_path) == {"b1 floor"}


@pytest.mark.parametrize(("of_parent", "of_child"), list(itertools.product([True, False], repeat=2)))
def test_self_collisions_of_either_file(tmp_path, of_parent, of_child):
    pair = '<contact><pair geom1="{0}0" geom2="{0}1"/></contact>'
    parent, child = (chain(name, "", "", "", more=pair.format(name), root="<freejoint/>") for name in "ab")
    source = joined(parent, RobotFile(child, self_collisions=of_child), "a2", self_collisions=of_parent)
    expected = {f"{name}{k} floor" for name in "ab" for k in range(3)}
    expected |= {"a0 a1", "a0 a2", "a0 b0", "a0 b1", "a0 b2", "a1 b1", "a1 b2", "a2 b2"} if of_parent else set()
    expected |= {"b0 b1", "b0 b2"} if of_child else set()
    assert contacts(source, tmp_path) == expected


def test_contact_flags_stay_within_their_file(tmp_path):
    def off(name, flag):
        return chain(name, "", "", root="<freejoint/>", more=f'<option><flag {flag}="disable"/></option>' * bool(flag))

    grounded = {"a0 floor", "a1 floor", "b0 floor", "b1 floor"}
    assert contacts(joined(off("a", ""), off("b", "filterparent"), "a1"), tmp_path) == {"b0 b1", "a0 b1", *grounded}
    assert contacts(joined(off("a", "filterparent"), off("b", ""), "a1"), tmp_path) == {"a0 a1", "a0 b1", *grounded}
    assert contacts(joined(off("a", "contact"), off("b", ""), "a1"), tmp_path) == {"b0 floor", "b1 floor"}


def test_a_fixed_mount_does_not_rub_on_the_first_link(tmp_path):
    source = joined(chain("a", ""), chain("b", "", "", "", root="<freejoint/>"), "a0")
    assert contacts(source, tmp_path) == {"a0 b2", "b0 b2", "b1 floor", "b2 floor"}


def test_links_of_two_files_that_overlap_do_not_collide_but_a_loose_object_does():
    ball = '<body name="ball" pos="1.25 0 1"><freejoint/><geom size=".05"/></body>'
    parent = chain("a", "", "", "", "", world=ball)
    child = chain("b", 'pos="-.85 0 0"', "", 'pos="-.55 0 0"')
    part = load(joined(parent, child, "a3", root="a0"))
    overlaps = mujoco.MjData(part.mj)
    mujoco.mj_forward(part.mj, overlaps)
    bodies = {tuple(part.mj.body(body).name for body in part.mj.geom_bodyid[pair]) for pair in overlaps.contact.geom}
    assert bodies == {("a1", "b0"), ("ball", "b2")} and part.apart() == [("a1", "b0")]


def test_a_urdf_keeps_its_meaning_on_either_side(write):
    write("solid s\n" + "".join(facets()) + "endsolid s\n", "hand/tip.stl")
    inertial = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="5" ixy="0" ixz="0" iyz="0"/></inertial>'
    finger = f"""<link name="tip">{inertial}
        <collision><geometry><mesh filename="tip.stl"/></geometry></collision></link>
        <link name="nail"><collision><geometry><sphere radius=".03"/></geometry></collision></link>
        <joint name="glue" type="fixed"><parent link="tip"/><child link="nail"/></joint>
        <joint name="curl" type="continuous"><parent link="base"/><child link="tip"/><origin xyz=".06 0 0"/>
        <mimic joint="turn" multiplier="2"/></joint></robot>"""
    hand = write(chain_urdf('lower="-1" upper="1"', velocity=7).replace("</robot>", finger), "hand/hand.urdf")
    arm = write(chain_urdf('lower="-2" upper="2"', velocity=3), "arm.urdf")
    with pytest.warns(UserWarning, match=r"hand.urdf: an impossible inertia .*\(tip\)"):
        part = load(RobotFile(arm, attach=[Attachment(hand, "arm", prefix="h/", pos=(0, 0, 1))]))
    limits = {name: part.builder.joint_velocity_limit[dof] for name, dof in part.joints.items()}
    assert (limits["turn"], limits["h/turn"]) == (3, 7) and limits["h/curl"] > 1e3
    mj = part.mj
    assert part.floating and mj.nv == 9 and mj.body_mass.tolist() == [0, 1, 1, 1, 1, 1, 0]
    assert (mj.joint(mj.eq_obj1id[0]).name, mj.joint(mj.eq_obj2id[0]).name, mj.eq_data[0, 1]) == ("h/curl", "h/turn", 2)
    assert part.apart() == [("h/arm", "h/nail")] and mj.nmeshvert == 4

    mixed = load(RobotFile(arm, fixed_base=True, attach=[Attachment(chain("b", "", ""), "arm", pos=(0, 0, 1))]))
    assert not mixed.floating and mixed.mj.body("b1").mass == pytest.approx(4 / 3 * np.pi * 0.05**3 * 1000)


def facets():
    """A text STL, which MuJoCo cannot read itself."""
    corners = [(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.1)]
    for face in ((0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)):
        vertices = "".join("vertex {} {} {}\n".format(*corners[corner]) for corner in face)
        yield f"facet normal 0 0 0\nouter loop\n{vertices}endloop\nendfacet\n"


@pytest.mark.parametrize(
    ("keyframe", "expected"), [("home", [0.3, 0.4, 0.2, 0.2, 0, 2, 0.1]), ("shut", [0, 0, 0.7, 0.7, 0, 1, 0.1])]
)
def test_keyframes_of_one_name_combine(arm, hand, keyframe, expected):
    """The hand's file has joints called twist and loose too, which stay behind."""
    source = RobotFile(arm, attach=[Attachment(hand, "flange")])
    [member], _ = load_members({"robot": ArticulationCfg(source, keyframe=keyframe)})
    assert member.part.builder.joint_q[:7] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"Unknown keyframe 'open'.*home, shut"):
        load_members({"robot": ArticulationCfg(source, keyframe="open")})


def test_specs_are_not_changed_and_configs_can_be_copied(arm, hand):
    files = [mujoco.MjSpec.from_file(str(path)) for path in (arm, hand)]
    before = [file.to_xml() for file in files]
    cfg = ArticulationCfg(RobotFile(files[0], attach=[Attachment(files[1], "flange", pos=np.array([0, 0, 0.05]))]))
    mj = load(cfg.source).mj
    assert_same(load(copy.deepcopy(cfg).source).mj, mj)
    assert_same(load(pickle.loads(pickle.dumps(cfg)).source).mj, mj, 1e-5)
    assert dataclasses.asdict(cfg)["source"]["attach"][0]["pos"] == (0, 0, 0.05)
    assert [file.to_xml() for file in files] == before

    of_paths = RobotFile(arm, attach=[Attachment(RobotFile(hand), "flange")])
    assert len({of_paths, copy.deepcopy(of_paths), pickle.loads(pickle.dumps(of_paths))}) == 1


TASK = """
import mujoco
from warpenv import envs
from warpenv.physics import Attachment, RobotFile, Sphere

def task():
    cfg, folder = envs.cartpole(), __file__.rpartition("/")[0]
    tool = mujoco.MjSpec()
    tool.worldbody.add_body(name="tool").add_geom(size=[0.01, 0, 0])
    extras = [Attachment(tool, "grasp"), Attachment(Sphere(0.01), "left", pos=(0, 0, 0.1))]
    hand = RobotFile(folder + "/../hand/robot.xml", attach=extras)
    hands = [Attachment(hand, "flange", prefix="a/"), Attachment("hand/../other/robot.xml", "upper", prefix="b/")]
    cfg.scene["robot"].source = RobotFile(folder + "/robot.xml", attach=hands)
    return cfg
"""


def test_a_runs_task_needs_none_of_the_original_files(arm, hand, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warpenv.rl.trust.approve", lambda *_: None)
    shutil.copytree(hand.parent, "other")
    live = LiveTask(f"{write(TASK, 'arm/task.py')}:task", [], 0)
    mj = load(live.cfg.scene["robot"].source).mj
    live.store(tmp_path / "task_0", {}, {})
    for folder in ("arm", "hand", "other"):
        shutil.rmtree(folder)
    stored = StoredTask(TaskFolder.open(tmp_path / "task_0"))
    assert mj.nbody == 13
    assert_same(load(stored.cfg.scene["robot"].source).mj, mj)


TIED = '<equality><connect name="hook" body1="b1" anchor="0 0 0"/></equality>'
TWINS = '<body name="one"><joint/><geom size=".1"/></body><body name="two"><joint/><geom size=".1"/></body>'
CORD = '<tendon><fixed name="cord"><joint joint="{}1" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("child", "mount", "message"),
    [
        (chain("a", ""), "a1", r"attached MjSpec .*a body called 'a0' already.*prefix="),
        (chain("b", "", root='<joint name="a1"/>'), "a1", r"a joint called 'a1' already.*prefix="),
        (chain("b", "", root='<site name="tip"/>'), "a1", r"a site called 'tip' already.*prefix="),
        (chain("b", "", "", more=CORD.format("b")), "a1", r"a tendon called 'cord' already.*prefix="),
        (chain("b", ""), "tipp", r"Unknown site or body 'tipp'. Did you mean 'tip'"),
        (chain("b", ""), "mark", r"'mark' is on the world"),
        (joined(chain("b", ""), Sphere(0.1), "a0"), "a1", r"Unknown site or body 'a0'.* Valid choices: b0"),
        ("hand.usda", "a1", r"attached hand.usda: a USD file cannot be attached"),
        (spec(TWINS), "a1", r"any of 'one', 'two' could be the root"),
        (spec('<geom size="1"/>'), "a1", r"no body to attach"),
        (chain("b", "", "", more=TIED), "a1", r"equality 'hook' ties 'b1' to 'world', which is not attached"),
        (chain("b", "", more='<option viscosity="1"/>'), "a1", r"attached .*<option viscosity> is not supported"),
    ],
)
def test_what_cannot_be_attached_is_named(child, mount, message):
    parent = chain("a", "", "", world='<site name="mark"/>', root='<site name="tip"/>', more=CORD.format("a"))
    with pytest.raises(ValueError, match=message):
        load(joined(parent, child, mount))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: load(joined("arm.usd", Sphere(0.1), "a")), ValueError, "nothing can be attached to a USD file"),
        (lambda: load(joined(chain("a", ""), "none.xml", "a0")), FileNotFoundError, "none.xml: no such robot file"),
        (lambda: RobotFile("arm.xml", attach=["hand.xml"]), TypeError, "a list of Attachment"),
        (lambda: Attachment(ArticulationCfg("hand.xml"), "a"), TypeError, "takes a path, an MjSpec"),
        (lambda: Attachment("hand.xml", 3), TypeError, "mount and prefix are strings"),
        (lambda: Attachment("hand.xml", "a", pos=(0, np.nan, 0)), ValueError, "pos takes 3 finite numbers"),
        (lambda: Attachment("hand.xml", "a", rot=(0, 0, 0, 0)), ValueError, "unit quaternion"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
