"""Robots that are edited in code, and default poses from keyframes."""

import mujoco
import numpy as np
import pytest
from terrains import probe_env

from warpenv.assets import ArticulationCfg

HOPPER = """<mujoco><worldbody><body name="base" pos="0 0 1"><freejoint/><geom size=".1" mass="1"/>
<body name="leg"><joint name="hip" axis="0 1 0" ref="10"/><geom name="leg" size=".05" pos="0 0 -.3" mass="1"/>
<body name="foot"><joint name="knee" type="slide"/><geom size=".05" pos="0 0 -.5" mass="1"/></body></body>
</body></worldbody><keyframe><key name="crouch" qpos=".1 .2 .8  .6 0 0 .8  .5 .125"/></keyframe></mujoco>"""


def test_a_keyframe_gives_mujocos_pose_where_the_config_is_silent(device, write):
    path = write(HOPPER)
    mj = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(mj)
    mujoco.mj_resetDataKeyframe(mj, data, 0)
    for settings in ({}, {"pos": (0, 0, 2), "joint_pos": {"knee": 0.25}}):
        robot = probe_env(device, None, ArticulationCfg(path, keyframe="crouch", **settings)).scene["probe"]
        if settings:
            data.qpos[:3], data.qpos[8] = (0, 0, 2), 0.25
        mujoco.mj_kinematics(mj, data)
        np.testing.assert_allclose(robot.data.body_pos_w.torch[0].cpu(), data.xpos[1:], atol=1e-6)
        np.testing.assert_allclose(robot.data.body_quat_w.torch[0].cpu(), data.xquat[1:, [1, 2, 3, 0]], atol=1e-6)
    with pytest.raises(ValueError, match=r"(?s)croutch.*crouch"):
        probe_env(device, None, ArticulationCfg(path, keyframe="croutch"))


def test_a_spec_is_a_source_and_stays_as_it_was(device):
    spec = mujoco.MjSpec.from_string(HOPPER)
    spec.geom("leg").mass = 1.23456789
    spec.body("foot").add_site(name="sole", pos=(0, 0, -0.55))
    before = spec.to_xml()
    robot = probe_env(device, None, ArticulationCfg(spec)).scene["probe"]
    assert robot.data.body_mass.torch[0].tolist() == pytest.approx([1, 1.23456789, 1], rel=1e-7)
    assert robot.site_names == ["sole"] and spec.to_xml() == before
