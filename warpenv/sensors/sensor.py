"""What all sensors share."""

import dataclasses
from typing import Any, Self

import numpy as np
import warp as wp

from warpenv.assets import Asset
from warpenv.assets.columns import body_column
from warpenv.assets.scene import Scene
from warpenv.core.codegen import Code
from warpenv.core.config import Config
from warpenv.core.mistakes import Mistake, report
from warpenv.core.names import Patterns, match
from warpenv.core.program import Inline, Op, each, natural
from warpenv.core.read import Reader
from warpenv.core.store import Store
from warpenv.physics import Simulation


@dataclasses.dataclass
class Rig:
    """What a sensor is built from."""

    scene: Scene
    sim: Simulation
    code: Code
    store: Store
    decimation: int


class Sensor:
    """A sensor adds operations to the step, and gives terms a `handle` and the `elements` that they can run over."""

    handle: Any
    elements: dict[str, dict[str, int]]

    @property
    def data(self) -> Self:
        """A sensor's readings are its own attributes. This lets them be read as an asset's are."""
        return self

    def describe(self) -> dict[str, Any]:
        """What a deployment must know beyond the sensor's settings."""
        return {}

    def before_physics(self) -> list[Inline]:
        return []

    def after_physics(self) -> list[Inline]:
        return []

    def before_observations(self, mask: wp.array | None) -> list[Op]:
        """What must run before the worlds in `mask` (None: all) are observed."""
        return []

    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        """Source for the handle as one argument of a Warp term."""
        return code.ref(self.handle)


@wp.func
def _with_asset(sensor: Any, asset: Asset):  # type: ignore[no-untyped-def]
    sensor.asset = asset
    return sensor


@wp.func
def slot_of(asset: Asset, slots: wp.array[int], body: int) -> int:
    """A body's column in a sensor's data. A body that the sensor does not cover is reported."""
    column = body_column(asset, body)
    if column < 0:
        return 0
    slot = slots[column]
    if asset.of_term and slot < 0:
        report(asset.alarm, Mistake.NOT_SENSED, body)
        return 0
    return natural(slot)


@dataclasses.dataclass
class BodySensorCfg(Config):
    bodies: Patterns = None
    asset: str | None = None
    """None means the scene's first."""


class AssetSensor(Sensor):
    """A sensor on an asset. A body or site has the same number for both."""

    def __init__(self, handle: Any, asset: str | None, rig: Rig) -> None:
        self.handle, self.asset, self._code = handle, rig.scene[asset or next(iter(rig.scene))], rig.code
        handle.asset = self.asset.handle

    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        return code.call(_with_asset, self.handle, self.asset.argument(code, alarm, follows_writes))

    def explain(self, mistake: Mistake, number: int) -> Exception:
        if not (kind := {Mistake.NOT_SENSED: "body", Mistake.SITE_NOT_SENSED: "site"}.get(mistake)):
            return self.asset.explain(mistake, number)
        element = f"{kind} {number} of {self.asset.name!r}, {list(self.asset.elements[kind])[number]!r}"
        covered = ", ".join(self.elements.get(kind, ())) or f"no {kind}"
        return IndexError(f"The sensor does not cover {element}. It covers {covered}.")


class BodySensor(AssetSensor):
    """A sensor on some bodies of an asset. Its data has a column per entry of `body_names`."""

    def __init__(self, handle: Any, cfg: BodySensorCfg, rig: Rig) -> None:
        super().__init__(handle, cfg.asset, rig)
        asset, device = self.asset, str(rig.code.device)
        self.body_names = match("body", cfg.bodies, asset.body_names)
        self._bodies = [asset.elements["body"][body] for body in self.body_names]
        if not self._bodies:
            raise ValueError("No body is selected.")
        self.elements = {"body": dict(zip(self.body_names, self._bodies, strict=True))}
        slots = np.full(max(asset.elements["body"].values()) + 1, -1)
        slots[self._bodies] = range(len(self._bodies))
        handle.slots = wp.array(slots, dtype=int, device=device)
        columns = {"body": wp.array(self._bodies, dtype=int, device=device)}
        self.evaluate = Reader(handle, columns, rig.code.worlds, rig.code.device)

    def _for_each_body(self, function: wp.Function) -> list[Inline]:
        return [each(len(self._bodies), self._code.call(function, self.handle, "w", self._code.lookup(self._bodies)))]
