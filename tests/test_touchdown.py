"""Only a flight ends in a touchdown."""

import pytest
import torch
from probe import box_cfg, keep_target

from warpenv import ManagerBasedEnv, mdp
from warpenv.managers import ActionTerm, CommandTerm, ObservationGroup, ObservationTerm, RewardTerm
from warpenv.sensors import ContactSensorCfg


def test_air_time_is_paid_for_a_fall_or_a_jump_but_not_for_starting_on_the_floor(device):
    cfg = box_cfg(
        device,
        dt=0.002,
        decimation=1,
        sensors={"foot": ContactSensorCfg()},
        commands={"go": CommandTerm(mdp.UniformVelocityCommand, lin_vel_x=(1.0, 1.0))},
        actions={"none": ActionTerm(keep_target, into=torch.zeros(4, device=device))},
        observations={"policy": ObservationGroup({"height": ObservationTerm(mdp.base_pos_z)})},
        rewards={"air": RewardTerm(mdp.feet_air_time, 500.0, threshold=0.5)},
    )
    env = ManagerBasedEnv(cfg)
    box = env.scene["box"]
    # Sunk in, just touching, a fall of 0.2 s, and sunk in before a jump of 0.2 s.
    box.write_root_pose_to_sim([[0, 0, z, 0, 0, 0, 1] for z in (0.0999, 0.1000001, 0.1 + 9.81 * 0.2**2 / 2, 0.0999)])
    paid = [env.step(torch.zeros(4, 1))[1] for _ in range(2)]
    box.write_root_velocity_to_sim([[0, 0, 9.81 * 0.1, 0, 0, 0]], env_ids=[3])
    paid = sum(paid + [env.step(torch.zeros(4, 1))[1] for _ in range(108)])
    assert paid[:2].tolist() == [0.0, 0.0]
    assert paid[2:].tolist() == pytest.approx([0.2 - 0.5] * 2, abs=0.005)
