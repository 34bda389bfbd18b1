"""Jacobians, the mass matrix and gravity's efforts, against closed forms and C MuJoCo."""

import math

import mujoco
import numpy as np
import pytest
import torch
import warp as wp
from recording import assert_close, host

from warpenv import physics
from warpenv.assets import ArticulationCfg
from warpenv.assets.members import load_members
from warpenv.assets.scene import Scene
from warpenv.core.codegen import Code
from warpenv.core.store import Store
from warpenv.envs.robots import ROBOTS

WORLDS, YAW_90 = 3, (0.0, 0.0, math.sqrt(0.5), math.sqrt(0.5))
FREE, BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)
PLANAR_ARM = """<mujoco><worldbody><body name="base">{}<inertial pos="0.1 0.2 0" mass="5" diaginertia="1 1 1"/>
  <body name="upper"><joint name="shoulder" armature="0.1"/><inertial pos="0.5 0 0" mass="1" diaginertia=".1 .1 .1"/>
    <body name="fore" pos="1 0 0"><joint name="elbow" armature="0.1" range="-160 160"/><site name="tip" pos="1 0 0"/>
      <inertial pos="0.4 0 0" mass="1" diaginertia=".1 .1 .1"/>
</body></body></body></worldbody></mujoco>"""


def asset_of(cfg, device):
    """An asset without an env. Another comes first, so that none of its indices starts at 0."""
    assets = {"first": ArticulationCfg(ROBOTS / "cartpole.xml"), "robot": cfg}
    members, motors = load_members(assets)
    poses = [(member.cfg.pos, member.cfg.rot) for member in members]
    settings = {"gravity": (1.0, -2.0, -9.0), "cone": "pyramidal", "impratio": 1.0}
    built = physics.build_scene(
        [m.part for m in members], poses, worlds=WORLDS, ground=False, device=device, **settings
    )
    with wp.ScopedDevice(device):
        sim = physics.Simulation(built.model, "auto", 0.005, joint_wrenches=False, contact_forces=False)
        code = Code(WORLDS, torch.device(device))
        return Scene(assets, members, motors, built, sim, code, Store(code))["robot"]


@pytest.mark.parametrize("base", ["", "<freejoint/>"], ids=["fixed", "floating"])
def test_a_jacobian_has_the_right_axes_point_and_columns(base, write, device):
    file = write(PLANAR_ARM.format(base))
    arm = asset_of(ArticulationCfg(file, pos=(100, 0, 0), rot=YAW_90, joint_pos={"elbow": math.pi / 2}), device)
    joints, data = arm.find_joints(["shoulder", "elbow"])[0], arm.data
    assert arm.dof_names == ["shoulder", "elbow", *(f"base/{v}{axis}" for v in "vw" * bool(base) for axis in "xyz")]
    assert_close(data.site_jacobian_b.torch[:, 0, :3][..., joints].mT, [[-1, 1, 0], [-1, 0, 0]])
    assert_close(data.site_jacobian_w.torch[:, 0, :3][..., joints].mT, [[-1, -1, 0], [0, -1, 0]])
    assert_close(data.body_com_jacobian_w.torch[:, 2, :3][..., joints].mT, [[-1, -0.4, 0], [0, -0.4, 0]])
    assert_close(data.body_link_jacobian_b.torch[:, 2][..., joints].mT, [[0, 1, 0, 0, 0, 1], [0, 0, 0, 0, 0, 1]])
    assert data.mass_matrix.torch.shape == (WORLDS, *[len(arm.dof_names)] * 2)


def random_tree(seed):
    """With several axes on one body, ball joints, welded bodies and gravity compensation. Odd seeds float."""
    rng, names = np.random.default_rng(seed), []

    def text(low, high, size=None):
        return " ".join(f"{x:.4f}" for x in np.atleast_1d(rng.uniform(low, high, size)))

    def joint(kind, pos):
        names.append(f"j{len(names)}")
        axis = f'axis="{text(-1, 1, 3)}" armature="{text(0, 0.1)}"'
        ref = f'ref="{text(-0.3, 0.3)}"' * (kind != "ball")
        return f'<joint name="{names[-1]}" type="{kind}" pos="{pos}" {axis} {ref}/>'

    def body(depth, joints=None):
        kinds = [["hinge"], ["slide"], [], ["ball"], ["hinge"] * 3, ["slide", "slide", "hinge"], ["hinge", "slide"]]
        pos = text(-0.1, 0.1, 3)
        joints = "".join(joint(kind, pos) for kind in kinds[rng.integers(len(kinds))]) if joints is None else joints
        place = f'pos="{text(-0.3, 0.3, 3)}" quat="{text(-1, 1, 4)}"'
        mass = f'mass="{text(0.5, 3)}" diaginertia="{text(0.02, 0.03, 3)}"'
        inertial = f'<inertial pos="{text(-0.1, 0.1, 3)}" quat="{text(-1, 1, 4)}" {mass}/>'
        site = f'<site name="s{rng.integers(10**9)}" pos="{text(-0.2, 0.2, 3)}"/>'
        children = "".join(body(depth - 1) for _ in range(rng.integers(1, 3) * (depth > 0)))
        return f'<body {place} gravcomp="{rng.choice([0, 0, 0.5, 1])}">{joints}{inertial}{site}{children}</body>'

    tree = body(3, '<joint type="free" armature="0.05"/>' * (seed % 2))
    return f'<mujoco><compiler angle="radian"/><worldbody>{tree}</worldbody></mujoco>'


ROTOR = PLANAR_ARM.format("").replace(
    "</mujoco>",
    """<tendon><fixed armature="0.3"><joint joint="shoulder" coef="2"/><joint joint="elbow" coef="-0.5"/></fixed>
    </tendon></mujoco>""",
)
FILES = {file.stem: file.read_text() for file in sorted(ROBOTS.glob("*.xml"))}
FILES |= {f"tree {seed}": random_tree(seed) for seed in range(8)} | {"tendon armature": ROTOR}


def scatter(robot, mj, rng):
    """Random states, masses and centres of mass. Ball joints have no writer, so their memory is written."""
    data, device = robot.data, robot.data.joint_pos.torch.device

    def draw(view, size):
        return torch.tensor(rng.uniform(-size, size, view.torch.shape), dtype=torch.float32, device=device)

    coords = data.arrays["joint_q"].torch[:, -mj.nq :]
    for start in mj.jnt_qposadr[mj.jnt_type == BALL]:
        coords[:, start : start + 4] = torch.nn.functional.normalize(torch.tensor(rng.normal(size=(WORLDS, 4))), dim=1)
    data.arrays["joint_qd"].torch.copy_(draw(data.arrays["joint_qd"], 2.0))
    if robot.has_free_root:
        robot.write_root_pose_to_sim(draw(data.root_link_pose_w, 1.0))
    robot.set_masses(data.body_mass.torch * (1 + draw(data.body_mass, 0.3)))
    robot.set_coms(data.body_com_pos_b.torch + draw(data.body_com_pos_b, 0.02))
    robot.write_joint_position_to_sim(draw(data.joint_pos, 1.0))


def in_mujoco(robot, mj, world):
    """The same world in C MuJoCo, and the matrix that takes our DOFs' velocities to its own."""
    data, ours = mujoco.MjData(mj), robot.data
    masses = host(ours.body_mass.torch[world]).numpy()
    mj.body_inertia[1:] *= (masses / np.where(mj.body_mass[1:] > 0, mj.body_mass[1:], 1))[:, None]
    mj.body_mass[1:], mj.body_ipos[1:] = masses, host(ours.body_com_pos_b.torch[world]).numpy()
    mj.body_sameframe[:], mj.body_simple[:] = 0, 0
    mujoco.mj_setConst(mj, data)
    coords = host(ours.arrays["joint_q"].torch[world, -mj.nq :]).numpy()
    columns = ours.columns["dof"].torch.cpu().numpy()
    change = np.eye(mj.nv)
    for joint, (kind, at, dof) in enumerate(zip(mj.jnt_type, mj.jnt_qposadr, mj.jnt_dofadr, strict=True)):
        if kind not in (FREE, BALL):
            data.qpos[at] = coords[at] + mj.qpos0[at]
            continue
        if kind == FREE:
            data.qpos[at : at + 3], at, dof = coords[at : at + 3], at + 3, dof + 3
        data.qpos[at : at + 4], axes = np.roll(coords[at : at + 4], 1), np.empty(9)
        mujoco.mju_quat2Mat(axes, data.qpos[at : at + 4])
        change[dof : dof + 3, dof : dof + 3] = axes.reshape(3, 3).T  # MuJoCo's spins are in the body's own axes.
        if kind == FREE:  # And its linear velocity is that of the origin.
            change[dof - 3 : dof, dof : dof + 3] = np.cross(
                np.eye(3), axes.reshape(3, 3) @ mj.body_ipos[mj.jnt_bodyid[joint]]
            )
    mujoco.mj_forward(mj, data)
    return data, change[:, columns - columns.min()]


@pytest.mark.filterwarnings("ignore:This scene runs on the slower")
@pytest.mark.parametrize("name", FILES)
def test_jacobians_mass_matrix_and_gravity_match_c_mujoco(name, write, device):
    robot, spec = asset_of(ArticulationCfg(write(FILES[name])), device), mujoco.MjSpec.from_string(FILES[name])
    for body in spec.bodies:
        body.simple = False
    mj, ours = spec.compile(), robot.data
    mj.opt.gravity = 1.0, -2.0, -9.0
    scatter(robot, mj, np.random.default_rng(0))
    for world in range(WORLDS):
        data, change = in_mujoco(robot, mj, world)
        kinds = {
            "body_link_jacobian_w": (mujoco.mj_jacBody, range(1, mj.nbody)),
            "body_com_jacobian_w": (mujoco.mj_jacBodyCom, range(1, mj.nbody)),
            "site_jacobian_w": (mujoco.mj_jacSite, [mj.site(site).id for site in robot.site_names]),
        }
        for view, (jacobian, ids) in kinds.items():
            expected = np.zeros((len(ids), 6, mj.nv))
            for rows, element in zip(expected, ids, strict=True):
                jacobian(mj, data, rows[:3], rows[3:], element)
            assert_close(getattr(ours, view).torch[world], expected @ change, view)
        inertia = np.empty((mj.nv, mj.nv))
        mujoco.mju_sym2dense(inertia, data.M, mj.M_rownnz, mj.M_rowadr, mj.M_colind)
        inertia = change.T @ inertia @ change
        unit = np.sqrt(np.outer(inertia.diagonal(), inertia.diagonal()))
        assert_close(host(ours.mass_matrix.torch[world]) / torch.tensor(unit), inertia / unit, "mass_matrix", 2e-5)
        efforts = change.T @ (data.qfrc_bias - data.qfrc_gravcomp)
        scale = np.abs(efforts).max()
        assert_close(ours.gravity_compensation_forces.torch[world] / scale, efforts / scale, "gravity")

    rates = ours.dof_vel.torch[:, None, :, None]
    for jacobian, velocity in [
        ("body_link", "body_link_vel_w"),
        ("body_com", "body_com_vel_w"),
        ("site", "site_vel_w"),
    ]:
        moved = getattr(ours, f"{jacobian}_jacobian_w").torch @ rates
        assert_close(moved[..., 0], host(getattr(ours, velocity).torch), velocity, 2e-5)
