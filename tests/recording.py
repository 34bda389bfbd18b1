"""Envs that keep the simulator's raw state after each of their physics steps, for the reference to read."""

from unittest import mock

import torch
import warp as wp

from warpenv import ManagerBasedEnv, physics
from warpenv.core.program import Inline, each, together


class RecordingSimulation(physics.Simulation):
    """The copies are operations of the step, so they run inside the solver's kernel like the sensors'."""

    def steps(self, count, code, before, after):
        self._live = {name: getattr(self.state, name) for name in ["joint_q", "joint_qd", "body_q", "body_qd"]}
        self._live |= {name: getattr(self.control, name) for name in ["joint_f", "joint_target_q", "joint_target_qd"]}
        self._live |= {"body_parent_f": self.body_parent_f, "body_contact_f": self.body_contact_f}
        self._slots = {name: torch.stack([wp.to_torch(array)] * count) for name, array in self._live.items()}
        self._count, tick, copies = count, code.at(wp.zeros(code.worlds, dtype=int, device=self.model.device)), []
        for name, array in self._live.items():
            live = wp.from_torch(wp.to_torch(array).view(code.worlds, -1))
            slots = wp.from_torch(self._slots[name].view(count, *live.shape).transpose(0, 1))
            copies.append(each(live.shape[1], f"{code.at(slots, f'{tick} % {count}', 'k')} = {code.at(live, 'k')}"))
        return super().steps(count, code, before, [*together(copies), Inline(f"{tick} = {tick} + 1"), *after])

    def rows(self, array):
        """A per-world array of the state or model, in float64."""
        values = host(array if torch.is_tensor(array) else wp.to_torch(array))
        worlds = self.model.world_count
        return values[: len(values) // worlds * worlds].unflatten(0, (worlds, -1))

    def now(self):
        return {name: self.rows(array) for name, array in self._live.items()}

    def ticks(self):
        return [{name: self.rows(slots[n]) for name, slots in self._slots.items()} for n in range(self._count)]


def recording_env(cfg):
    with mock.patch.object(physics, "Simulation", RecordingSimulation):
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
