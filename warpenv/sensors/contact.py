"""Net contact forces on bodies, their recent history, and time in the air. Sampled after every physics step."""

import dataclasses

import warp as wp

from warpenv.assets import Asset
from warpenv.core.config import require
from warpenv.core.program import Inline
from warpenv.core.view import View
from warpenv.sensors.sensor import BodySensor, BodySensorCfg, Rig, slot_of


@dataclasses.dataclass(kw_only=True)
class ContactSensorCfg(BodySensorCfg):
    history_length: int | None = None
    """In physics steps. None covers one env step, so that no touch goes unseen."""
    force_threshold: float = 1.0
    """Above this force [N], a body counts as touching."""


@wp.struct
class Contacts:
    """A contact sensor inside a kernel."""

    asset: Asset
    slots: wp.array[int]
    forces: wp.array3d[wp.vec3]
    times: wp.array2d[wp.vec4]
    threshold: float


@wp.func
def net_force_w(sensor: Contacts, w: int, body: int) -> wp.vec3:
    """The sum of all contact forces on the body, friction included [N]."""
    return sensor.forces[w, 0, slot_of(sensor.asset, sensor.slots, body)]


@wp.func
def _peak(sensor: Contacts, w: int, slot: int) -> float:
    peak = float(0.0)
    for age in range(sensor.forces.shape[1]):
        peak = wp.max(peak, wp.length(sensor.forces[w, age, slot]))
    return peak


@wp.func
def peak_force(sensor: Contacts, w: int, body: int) -> float:
    """The magnitude of the largest net force in the history [N]."""
    return _peak(sensor, w, slot_of(sensor.asset, sensor.slots, body))


@wp.func
def peak_force_of_all(sensor: Contacts, w: int) -> float:
    """The largest `peak_force` among the sensor's bodies."""
    peak = float(0.0)
    for slot in range(sensor.forces.shape[2]):
        peak = wp.max(peak, _peak(sensor, w, slot))
    return peak


@wp.func
def current_air_time(sensor: Contacts, w: int, body: int) -> float:
    return sensor.times[w, slot_of(sensor.asset, sensor.slots, body)][0]


@wp.func
def current_contact_time(sensor: Contacts, w: int, body: int) -> float:
    return sensor.times[w, slot_of(sensor.asset, sensor.slots, body)][1]


@wp.func
def last_air_time(sensor: Contacts, w: int, body: int) -> float:
    """How long the last completed flight took [s]."""
    return sensor.times[w, slot_of(sensor.asset, sensor.slots, body)][2]


@wp.func
def first_contact(sensor: Contacts, w: int, body: int, within: float) -> bool:
    """Whether the body touched down in the last `within` seconds. Starting an episode on the ground is no touchdown.

    A body that starts just touching feels no force until it has sunk in, so one physics step in the air is none either.
    """
    t = sensor.times[w, slot_of(sensor.asset, sensor.slots, body)]
    dt = sensor.asset.scene[0].dt
    return t[1] > 0.0 and t[1] < within + 0.5 * dt and (t[3] > 0.0 or t[2] > 1.5 * dt)


@wp.func
def _sample(sensor: Contacts, w: int, body: int) -> None:
    slot = slot_of(sensor.asset, sensor.slots, body)
    for age in range(sensor.forces.shape[1] - 1, 0, -1):
        sensor.forces[w, age, slot] = sensor.forces[w, age - 1, slot]
    force = sensor.asset.scene[0].body_contact_f[w, body]
    sensor.forces[w, 0, slot] = force
    dt = sensor.asset.scene[0].dt
    t = sensor.times[w, slot]
    if wp.length(force) > sensor.threshold:
        sensor.times[w, slot] = wp.vec4(0.0, t[1] + dt, wp.where(t[0] > 0.0, t[0], t[2]), t[3])
    else:
        sensor.times[w, slot] = wp.vec4(t[0] + dt, 0.0, t[2], wp.where(t[1] > 0.0, t[1], t[3]))


class ContactSensor(BodySensor):
    """Views without a copy: forces [N, world axes] of shape (envs, bodies, 3), and times [s] of shape (envs, bodies).

    `net_forces_w_history` has shape (envs, history, bodies, 3), newest first.
    """

    def __init__(self, name: str, cfg: ContactSensorCfg, rig: Rig) -> None:
        super().__init__(Contacts(), cfg, rig)
        history = rig.decimation if cfg.history_length is None else cfg.history_length
        require("history_length", history, 1, 1000, whole=True)
        require("force_threshold", cfg.force_threshold, 0)
        self.handle.threshold = cfg.force_threshold
        self.handle.forces = rig.store.zeros(f"sensors.{name}/forces", history, len(self._bodies), dtype=wp.vec3)
        self.handle.times = rig.store.zeros(f"sensors.{name}/times", len(self._bodies), dtype=wp.vec4)
        self.net_forces_w_history = View(self.handle.forces)
        self.net_forces_w = View(self.net_forces_w_history.torch[:, 0], wp.vec3)
        times = [View(time) for time in wp.to_torch(self.handle.times).unbind(-1)]
        self.current_air_time, self.current_contact_time, self.last_air_time, self.last_contact_time = times

    def after_physics(self) -> list[Inline]:
        return self._for_each_body(_sample)
