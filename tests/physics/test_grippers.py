"""The shipped grippers have their published figures and hold a cube, in C MuJoCo."""

import mujoco
import numpy as np
import pytest

from warpenv.envs.robots import ROBOTS


def at_home(spec):
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
    mujoco.mj_forward(model, data)
    return model, data


def robot(name):
    return mujoco.MjSpec.from_file(str(ROBOTS / f"{name}.xml"))


def with_cube(spec, half, mass, friction, pos):
    """Add a cube with MuJoCo's default softness, as a `Box` has, and not the defaults of the robot's file."""
    cube = mujoco.MjSpec.from_string(
        f"""<mujoco><worldbody><body name="body"><freejoint/>
        <geom name="geom" type="box" size="{half}" mass="{mass}" friction="{friction}"/>
        </body></worldbody></mujoco>"""
    )
    cube.body("body").pos = pos
    spec.worldbody.add_frame().attach_body(cube.body("body"), "cube_")
    return spec


def move(model, data, seconds, targets=None):
    """Take the servos' targets to `targets` at a constant rate, or hold them."""
    end = data.ctrl if targets is None else targets
    for ctrl in np.linspace(data.ctrl, end, round(seconds / model.opt.timestep)):
        data.ctrl = ctrl
        mujoco.mj_step(model, data)


def touching(model, data):
    return {model.geom(geom).name for pair in data.contact.geom for geom in pair}


def test_the_panda_has_its_reach_and_mass():
    model, data = at_home(robot("panda"))
    np.testing.assert_allclose(data.site("tcp").xpos, (0.677, 0, 0.382), atol=5e-4)
    assert model.body_mass.sum() == pytest.approx(17.45, abs=0.005)


def test_the_panda_closes_without_touching_itself():
    model, data = at_home(robot("panda"))
    data.qpos[7:] = -0.001
    mujoco.mj_forward(model, data)
    assert data.ncon == 0


def test_the_panda_lifts_a_cube_without_slip():
    model, data = at_home(with_cube(robot("panda"), "0.02 0.02 0.03", 0.096, 1, (0.6, 0, 0.03)))
    # With the arm's sag, these targets put the TCP 4 cm and 24 cm above the floor, over the cube.
    low, high = [0, 0.583, 0, -1.982, 0, 2.636, -0.7853], [0, 0.215, 0, -1.954, 0, 2.242, -0.7853]

    def cube_in_hand():
        return (data.body("cube_body").xpos - data.site("tcp").xpos) @ data.site("tcp").xmat.reshape(3, 3)

    for arm, finger in (high, 0.04), (low, 0.04), (low, 0.04), (low, 0), (low, 0):
        move(model, data, 1, [*arm, finger])
    gripped = cube_in_hand()
    move(model, data, 1, [*high, 0])
    move(model, data, 5)
    assert data.body("cube_body").xpos[2] == pytest.approx(0.23, abs=0.005)
    assert touching(model, data) == {"cube_geom", "left_pad", "right_pad"}
    assert np.linalg.norm(cube_in_hand() - gripped) < 1e-3
    assert abs(data.joint("left_finger").qpos - data.joint("right_finger").qpos) < 1e-3


def test_the_leap_hand_has_its_mass_and_does_not_touch_itself_at_home():
    model, data = at_home(robot("leap"))
    assert model.body_mass.sum() == pytest.approx(0.509)
    assert data.ncon == 0
    np.testing.assert_allclose(data.site("grasp").xpos, (0.11, 0, 0.03), atol=1e-5)
    np.testing.assert_allclose(data.site("grasp").xmat, np.eye(3).ravel(), atol=1e-9)


def test_the_leap_hand_pinches_a_cube_without_creep():
    model, data = at_home(with_cube(robot("leap"), "0.035 0.035 0.035", 0.108, 0.3, (0.125, -0.016, 0.04)))
    # The thumb opposes the index and middle fingers, and the cube has no weight until they have closed on it.
    data.qpos[:16] = [0.65, 0.07, 0.83, 0.79, 0.65, -0.08, 0.84, 0.79, 0, 0, 0, 0, 0.65, 1.55, 0.79, 1.88]
    data.ctrl = [0.77, 0.13, 1.03, 0.93, 0.77, -0.14, 1.03, 0.92, 0, 0, 0, 0, 0.73, 1.16, 0.72, 1.64]
    for gravity, seconds in (0, 0.5), (-9.81, 1):
        model.opt.gravity[2] = gravity
        move(model, data, seconds)
    pinched = data.body("cube_body").xpos.copy()
    move(model, data, 5)
    assert {"cube_geom", "index_tip", "middle_tip", "thumb_tip"} <= touching(model, data)
    assert model.body("palm").id not in model.geom_bodyid[data.contact.geom]
    assert np.linalg.norm(data.body("cube_body").xpos - pinched) < 1e-3
