"""Envs that keep the simulator's raw state after each of their physics steps, for the reference to read."""

from unittest import mock

import torch
import warp as wp

from warpenv import ManagerBasedEnv, physics


class RecordingSimulation(physics.Simulation):
    """The copies run on the device, so a CUDA graph replays them with the step."""

    def __init__(self, decimation, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._live = {name: getattr(self.state, name) for name in ["joint_q", "joint_qd", "body_q", "body_qd"]}
        self._live |= {name: getattr(self.control, name) for name in ["joint_f", "joint_target_q", "joint_target_qd"]}
        self._live |= {"body_parent_f": self.body_parent_f, "body_contact_f": self.body_contact_f}
        self._slots = [{name: wp.clone(array) for name, array in self._live.items()} for _ in range(decimation)]
        self._ticks = 0

    def step(self, **options):
        super().step(**options)
        for name, array in self._slots[self._ticks % len(self._slots)].items():
            wp.copy(array, self._live[name])
        self._ticks += 1

    def rows(self, array):
        """A per-world array of the state or model, in float64."""
        values = host(wp.to_torch(array))
        worlds = self.model.world_count
        return values[: len(values) // worlds * worlds].unflatten(0, (worlds, -1))

    def now(self):
        return {name: self.rows(array) for name, array in self._live.items()}

    def ticks(self):
        return [{name: self.rows(array) for name, array in slot.items()} for slot in self._slots]


def recording_env(cfg):
    with mock.patch.object(physics, "Simulation", lambda *a, **k: RecordingSimulation(cfg.decimation, *a, **k)):
        return ManagerBasedEnv(cfg)


def host(tensor):
    return tensor.to("cpu", torch.float64, copy=True)


def assert_close(actual, expected, what="", tolerance=1e-5):
    actual, expected = host(actual), torch.as_tensor(expected, dtype=torch.float64)
    torch.testing.assert_close(
        actual, expected.expand_as(actual), rtol=tolerance, atol=tolerance, msg=lambda text: f"{what}: {text}"
    )


def assert_rows_close(actual, expected, what="", tolerance=1e-5):
    """Relative to each row's largest value, if that is over 1: turning a vector rounds all of its components alike."""
    size = expected.abs().amax(-1, keepdim=True).clamp(min=1)
    assert_close((actual - expected) / size, 0.0, what, tolerance)


def assert_independent_uniform(unit):
    """`unit` has about 2000 rows, and a column for each draw from [0, 1]. The bounds are five standard errors."""
    assert -1e-4 < unit.min() <= unit.amin(0).max() < 0.01 and 0.99 < unit.amax(0).min() <= unit.max() < 1 + 1e-4
    assert (unit.mean(0) - 0.5).abs().max() < 0.032 and (unit.var(0) - 1 / 12).abs().max() < 0.009
    assert (unit.T.corrcoef() - torch.eye(unit.shape[1])).abs().max() < 0.12
