"""Contact forces on bodies, their recent history, and time in the air. Sampled after every physics step."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import warp as wp

from warpenv.assets import Asset
from warpenv.core.config import require
from warpenv.core.mistakes import Mistake, report
from warpenv.core.program import Inline
from warpenv.core.view import View
from warpenv.physics.stepping.meetings import Meetings, Partners
from warpenv.sensors.partners import forces_from, partner_table, strongest_from
from warpenv.sensors.sensor import BodySensor, BodySensorCfg, Rig, slot_of


@dataclasses.dataclass(kw_only=True)
class ContactSensorCfg(BodySensorCfg):
    history_length: int | None = None
    """In physics steps. None covers one env step, so that no touch goes unseen."""
    force_threshold: float = 1.0
    """Above this force [N], a body counts as touching."""
    partners: str | Sequence[str] | None = None
    """Count only contacts with these: "ground", "self", an asset, or some of its bodies, as in "robot/.*_hand"."""
    track_friction_forces: bool = False
    """Also split each partner's force into its normal and friction parts."""
    strongest: bool = False
    """Keep one column for all bodies: the greatest force between one of them and one body of each partner."""

    @property
    def needs(self) -> Partners:
        if self.partners is None:
            return Partners.NONE
        return Partners.NORMAL_FORCES if self.track_friction_forces else Partners.FORCES


@wp.struct
class Contacts:
    """A contact sensor inside a kernel."""

    asset: Asset
    slots: wp.array[int]
    forces: wp.array3d[wp.vec3]
    times: wp.array2d[wp.vec4]
    threshold: float
    meetings: Meetings
    partner_of: wp.array[int]
    partner_forces: wp.array3d[wp.vec3]
    normal_forces: wp.array3d[wp.vec3]
    partner_times: wp.array3d[wp.vec4]


@wp.func
def net_force_w(sensor: Contacts, w: int, body: int) -> wp.vec3:
    """The sum of the contact forces on the body, friction included [N]. With partners, only theirs count."""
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
def steps_above(sensor: Contacts, w: int, threshold: float) -> int:
    """In how many physics steps of the history any body's force was above a threshold [N]."""
    steps = int(0)
    for age in range(sensor.forces.shape[1]):
        peak = float(0.0)
        for slot in range(sensor.forces.shape[2]):
            peak = wp.max(peak, wp.length(sensor.forces[w, age, slot]))
        steps += int(peak > threshold)
    return steps


@wp.func
def _of_partner(sensor: Contacts, values: wp.array3d[Any], w: int, body: int, partner: int):  # type: ignore[no-untyped-def]
    if partner < 0 or partner >= values.shape[2]:
        if sensor.asset.of_term:
            report(sensor.asset.alarm, Mistake.NO_PARTNER, partner)
        return values.dtype(0.0)
    return values[w, slot_of(sensor.asset, sensor.slots, body), partner]


@wp.func
def force_from(sensor: Contacts, w: int, body: int, partner: int) -> wp.vec3:
    """That of one of the `partners`, by its place among them [N]."""
    return _of_partner(sensor, sensor.partner_forces, w, body, partner)


@wp.func
def normal_force_from(sensor: Contacts, w: int, body: int, partner: int) -> wp.vec3:
    """It needs `track_friction_forces`, like the next."""
    return _of_partner(sensor, sensor.normal_forces, w, body, partner)


@wp.func
def friction_force_from(sensor: Contacts, w: int, body: int, partner: int) -> wp.vec3:
    return force_from(sensor, w, body, partner) - normal_force_from(sensor, w, body, partner)


@wp.func
def contact_time_with(sensor: Contacts, w: int, body: int, partner: int) -> float:
    return _of_partner(sensor, sensor.partner_times, w, body, partner)[1]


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
def _timed(sensor: Contacts, t: wp.vec4, force: wp.vec3) -> wp.vec4:
    dt = sensor.asset.scene[0].dt
    if wp.length(force) > sensor.threshold:
        return wp.vec4(0.0, t[1] + dt, wp.where(t[0] > 0.0, t[0], t[2]), t[3])
    return wp.vec4(t[0] + dt, 0.0, t[2], wp.where(t[1] > 0.0, t[1], t[3]))


@wp.func
def _keep(sensor: Contacts, w: int, slot: int, force: wp.vec3) -> None:
    for age in range(sensor.forces.shape[1] - 1, 0, -1):
        sensor.forces[w, age, slot] = sensor.forces[w, age - 1, slot]
    sensor.forces[w, 0, slot] = force
    sensor.times[w, slot] = _timed(sensor, sensor.times[w, slot], force)


@wp.func
def _keep_partner(sensor: Contacts, w: int, slot: int, partner: int, force: wp.vec3, normal: wp.vec3) -> None:
    sensor.partner_forces[w, slot, partner] = force
    sensor.partner_times[w, slot, partner] = _timed(sensor, sensor.partner_times[w, slot, partner], force)
    if sensor.normal_forces.shape[2] > 0:
        sensor.normal_forces[w, slot, partner] = normal


@wp.func
def _sample(sensor: Contacts, w: int, body: int) -> None:
    _keep(sensor, w, slot_of(sensor.asset, sensor.slots, body), sensor.asset.scene[0].body_contact_f[w, body])


@wp.func
def _sample_partners(sensor: Contacts, w: int, body: int) -> None:
    slot, total = slot_of(sensor.asset, sensor.slots, body), wp.vec3()
    for partner in range(sensor.partner_forces.shape[2]):
        force, normal = forces_from(sensor.meetings, sensor.partner_of, w, body, partner)
        _keep_partner(sensor, w, slot, partner, force, normal)
        total += force
    _keep(sensor, w, slot, total)


@wp.func
def _sample_strongest(sensor: Contacts, w: int, body: int) -> None:
    strongest = wp.vec3()
    for partner in range(sensor.partner_forces.shape[2]):
        force, normal = strongest_from(sensor.meetings, sensor.partner_of, w, sensor.slots, partner)
        _keep_partner(sensor, w, 0, partner, force, normal)
        strongest = wp.where(wp.length_sq(force) > wp.length_sq(strongest), force, strongest)
    _keep(sensor, w, 0, strongest)


class ContactSensor(BodySensor):
    """Views without a copy: forces [N, world axes] of shape (envs, bodies, 3), and times [s] of shape (envs, bodies).

    `net_forces_w_history` has shape (envs, history, bodies, 3), newest first. `force_matrix_w` has shape (envs, bodies,
    partners, 3), and `contact_time_matrix` (envs, bodies, partners).
    """

    def __init__(self, name: str, cfg: ContactSensorCfg, rig: Rig) -> None:
        super().__init__(handle := Contacts(), cfg, rig)
        history = rig.decimation if cfg.history_length is None else cfg.history_length
        require("history_length", history, 1, 1000, whole=True)
        require("force_threshold", cfg.force_threshold, 0)
        self.partners = [cfg.partners] if isinstance(cfg.partners, str) else list(cfg.partners or ())
        self._sample = _sample if cfg.partners is None else _sample_strongest if cfg.strongest else _sample_partners
        if cfg.partners is not None:
            table = partner_table(
                self.partners, self.asset.name, rig.scene, rig.sim.model.body_count // rig.code.worlds
            )
            handle.meetings, handle.partner_of = rig.sim.meetings, wp.array(table, int, device=str(rig.code.device))
        elif cfg.strongest or cfg.track_friction_forces:
            raise ValueError('strongest and track_friction_forces need partners, as in partners="ground".')
        if cfg.strongest:  # The first body stands for them all.
            wp.to_torch(handle.slots).clamp_(max=0)
            self.body_names, self._bodies = self.body_names[:1], self._bodies[:1]
            self.elements = {"body": {self.body_names[0]: self._bodies[0]}}

        def zeros(what: str, *shape: int, dtype: Any = wp.vec3) -> wp.array:
            return rig.store.zeros(f"sensors.{name}/{what}", *shape, dtype=dtype)

        bodies, partners, handle.threshold = len(self._bodies), len(self.partners), cfg.force_threshold
        handle.forces, handle.times = zeros("forces", history, bodies), zeros("times", bodies, dtype=wp.vec4)
        handle.partner_forces = zeros("partner_forces", bodies, partners)
        handle.normal_forces = zeros("normal_forces", bodies, partners * cfg.track_friction_forces)
        handle.partner_times = zeros("partner_times", bodies, partners, dtype=wp.vec4)
        self.net_forces_w_history = View(handle.forces)
        self.net_forces_w = View(self.net_forces_w_history.torch[:, 0], wp.vec3)
        times = [View(time) for time in wp.to_torch(handle.times).unbind(-1)]
        self.current_air_time, self.current_contact_time, self.last_air_time, self.last_contact_time = times

    @property
    def force_matrix_w(self) -> View:
        return self._matrix(self.handle.partner_forces, "partners")

    @property
    def normal_force_matrix_w(self) -> View:
        return self._matrix(self.handle.normal_forces, "partners and track_friction_forces=True")

    @property
    def friction_force_matrix_w(self) -> View:
        """In new memory."""
        return View(-self.normal_force_matrix_w.torch + self.force_matrix_w.torch, wp.vec3)

    @property
    def contact_time_matrix(self) -> View:
        return View(self._matrix(self.handle.partner_times, "partners").torch[..., 1])

    def after_physics(self) -> list[Inline]:
        return self._for_each_body(self._sample)

    def explain(self, mistake: Mistake, number: int) -> Exception:
        if mistake != Mistake.NO_PARTNER:
            return super().explain(mistake, number)
        if 0 <= number < len(self.partners):
            return ValueError("Normal and friction forces need a sensor with track_friction_forces=True.")
        return IndexError(f"The sensor has no partner {number}. Its partners count from 0, and are {self.partners}.")

    def _matrix(self, array: wp.array, needs: str) -> View:
        if not array.size:
            raise ValueError(f"This reading needs a ContactSensorCfg with {needs}.")
        return View(array)
