"""Seconds of motion on the fused solver, against closed forms and C MuJoCo."""

import mujoco
import numpy as np
import pytest
from fused_oracle import SCENES, build, compile_file

from warpenv.physics.fused import SolverFused


class Scene:
    def __init__(self, path, device):
        self.mj = compile_file(path)
        model = build(path, 1, device, tuple(self.mj.opt.gravity))[1]
        self.solver, self.state, self.control = SolverFused(model), model.state(), model.control()

    def run(self, seconds, **efforts):
        """Returns the bodies' poses."""
        forces, dt = np.zeros(self.mj.nv, dtype=np.float32), self.mj.opt.timestep
        for joint, effort in efforts.items():
            forces[self.mj.joint(joint).dofadr] = effort
        self.control.joint_f.assign(forces)
        self.solver.step(self.state, self.state, self.control, None, dt, steps=round(seconds / dt))
        assert not self.solver.overflow.numpy().any() and not self.solver.unconverged.numpy().any()
        return self.state.body_q.numpy().copy()


def test_a_stack_of_five_boxes_stands(device):
    tower = Scene(SCENES / "tower.xml", device)
    start, settled, later = tower.run(0.002), tower.run(1.0), tower.run(10.0)
    np.testing.assert_allclose(settled[:, :2], start[:, :2], atol=5e-4)
    np.testing.assert_allclose(settled[:, 2], 0.03 + 0.06 * np.arange(5), atol=2.5e-3)
    data = mujoco.MjData(tower.mj)
    mujoco.mj_step(tower.mj, data, 1 + 500 + 5000)
    np.testing.assert_allclose(later[:, :3], data.xpos[1:], atol=5e-5)  # Both creep by 0.4 mm at the top.
    np.testing.assert_allclose(tower.solver.body_contact_f.numpy()[:, 2], 0.5 * 9.81, rtol=1e-3)


@pytest.mark.parametrize(
    "slope", ['name="floor" type="plane" size="0 0 1"', 'type="box" size="3 1 0.5" pos="0 0 -0.5"']
)
def test_a_cylinder_rolls_with_two_thirds_of_the_acceleration_of_sliding(device, tmp_path, slope):
    (tmp_path / "roller.xml").write_text(f"""
        <mujoco><option timestep="0.002" gravity="1.5 0 -9.7" cone="elliptic" impratio="10"/><worldbody>
          <geom {slope}/><body pos="0 0 0.1"><freejoint/><geom type="cylinder" size="0.1 0.15" euler="90 0 0"/></body>
        </worldbody></mujoco>""")
    roller = Scene(tmp_path / "roller.xml", device)
    assert roller.run(2.0)[0, :3] == pytest.approx([2.0, 0.0, 0.1], rel=0.01, abs=2e-3)
    assert roller.state.body_qd.numpy()[0, [0, 4]] == pytest.approx([2.0, 20.0], rel=0.01)


def test_a_pinched_cube_holds_as_in_mujoco(device):
    pinch = Scene(SCENES / "pinch.xml", device)
    gripped, later = pinch.run(0.5, left=10, right=10), pinch.run(5.0, left=10, right=10)
    data = mujoco.MjData(pinch.mj)
    data.qfrc_applied[:2] = 10.0
    heights = [(mujoco.mj_step(pinch.mj, data, steps), data.qpos[4])[1] for steps in (100, 1000)]
    assert gripped[2, 2] - later[2, 2] == pytest.approx(heights[0] - heights[1], abs=1e-4)
    assert later[2, 2] > 1.0 - 1e-3
    squeezed = pinch.run(1.0, left=50, right=50)
    assert (0.05 - (squeezed[1, 0] - squeezed[0, 0])) / 2 < 2e-3


def test_a_four_bar_gripper_closes_on_a_cube_and_lifts_it(device):
    gripper = Scene(SCENES / "gripper.xml", device)
    closed = gripper.run(1.0, right=1.0)
    pads, cube = [gripper.mj.body(f"{side}_pad").id - 1 for side in ("right", "left")], -1
    np.testing.assert_allclose(closed[pads, 0], [0.045, -0.045], atol=2e-3)  # Each is against the cube,
    np.testing.assert_allclose(closed[[*pads, cube], 3:6], 0.0, atol=0.02)  # and has stayed upright and squared it.
    gripper.control.joint_target_q[:1].fill_(0.1)
    lifted, later = gripper.run(1.0, right=1.0), gripper.run(5.0, right=1.0)
    assert lifted[cube, 2] - closed[cube, 2] == pytest.approx(lifted[0, 2] - closed[0, 2], abs=1e-3)
    assert lifted[cube, 2] > 0.1 and later[cube, 2] > lifted[cube, 2] - 1e-3
    assert gripper.run(1.0, right=-0.02)[cube, 2] == pytest.approx(0.02, abs=1e-3)
