"""Contact sensors that keep forces apart by what a body touches."""

import numpy as np
import pytest
import torch
from terrains import probe_env

from warpenv.assets import ArticulationCfg, RigidObjectCfg
from warpenv.physics import Box
from warpenv.sensors import ContactSensorCfg

PARTNERS = ["ground", "upper", "lower"]


def stack(device, solver="fused", order=1, **sensors):
    """A box of 1 kg rests on one of 2 kg, which rests on the ground."""
    boxes = {
        "upper": RigidObjectCfg(Box((0.2, 0.2, 0.1), mass=1.0), pos=(0, 0, 0.15)),
        "lower": RigidObjectCfg(Box((0.4, 0.4, 0.1), mass=2.0), pos=(0, 0, 0.05)),
    }
    settings = {"gravity": (0, 0, -9.81), "solver": solver, "decimation": 10, "sensors": sensors}
    return probe_env(device, None, 5e3, others=dict(list(boxes.items())[::order]), **settings)


@pytest.mark.parametrize(("solver", "order"), [("fused", 1), ("fused", -1), ("mujoco", 1)])
def test_fault_49_each_partner_gets_its_own_force(device, solver, order):
    sensors = {
        name: ContactSensorCfg(asset=name, partners=PARTNERS, track_friction_forces=True) for name in PARTNERS[1:]
    }
    env = stack(device, solver, order, **sensors)

    def read(field):
        return np.stack([getattr(env.sensors[name], field).torch[0, 0].cpu().numpy() for name in sensors])

    for _ in range(20):
        env.step(env.idle)
    weights = [[0, 0, 9.81], [29.43, -9.81, 0]]
    np.testing.assert_allclose(read("force_matrix_w")[..., 2], weights, atol=0.02)
    np.testing.assert_allclose(read("force_matrix_w").sum(axis=1), read("net_forces_w"), atol=1e-4)
    assert (read("contact_time_matrix") > 0.9).tolist() == (np.array(weights) != 0).tolist()

    env.scene["upper"].permanent_wrench_composer.set_forces_and_torques(torch.tensor([[[3.0, 0, 0]]]))
    for _ in range(10):
        env.step(env.idle)
    np.testing.assert_allclose(read("friction_force_matrix_w")[..., 0], [[0, 0, -3], [-3, 3, 0]], atol=0.05)
    np.testing.assert_allclose(read("normal_force_matrix_w")[..., 0], 0, atol=0.05)
    np.testing.assert_allclose(read("normal_force_matrix_w")[..., 2], weights, atol=0.05)

    env.scene["upper"].write_root_pose_to_sim(torch.tensor([[0, 0, 1.0, 0, 0, 0, 1]]))
    env.step(env.idle)
    for field in ("force_matrix_w", "contact_time_matrix"):
        assert not read(field)[0].any() and not read(field)[1, 1].any() and read(field)[1, 0].any()


PINCER = """<mujoco><worldbody><body name="base" pos="0 0 .1"><geom size=".01" contype="0" conaffinity="0"/>
<body name="under" pos="0 0 .5"><joint type="slide" axis="1 0 0"/><geom size=".1"/></body>
<body name="over" pos="0 0 .7"><joint type="slide" axis="0 0 1"/><geom size=".1" mass="2"/></body>
<body name="foot" pos="1 0 0"><joint type="slide" axis="0 0 1"/><geom size=".1" mass="3"/></body>
</body></worldbody></mujoco>"""


def test_fault_49_a_robots_own_contacts_are_kept_from_the_grounds(device, write):
    sensors = {
        "all": ContactSensorCfg(["under", "over", "foot"], partners=["self", "ground"]),
        "own": ContactSensorCfg(partners="self", strongest=True),
    }
    robot = ArticulationCfg(write(PINCER))
    env = probe_env(device, None, robot, gravity=(0, 0, -9.81), decimation=100, sensors=sensors)
    env.step(env.idle)
    forces = env.sensors["all"].force_matrix_w.torch[0, ..., 2].cpu()
    np.testing.assert_allclose(forces, [[-19.62, 0], [19.62, 0], [0, 29.43]], atol=0.05)
    assert env.sensors["own"].net_forces_w.torch.norm(dim=-1).item() == pytest.approx(19.62, abs=0.05)


@pytest.mark.parametrize(("partners", "message"), [("tabel", "tabel"), ("lower/leg", "leg"), (["lower"] * 2, "lower")])
def test_fault_49_a_partner_that_matches_nothing_or_twice_is_refused(device, partners, message):
    with pytest.raises(ValueError, match=message):
        stack(device, touch=ContactSensorCfg(asset="upper", partners=partners))
