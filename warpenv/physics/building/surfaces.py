"""MuJoCo's contact parameters: those of one shape, and those that a contact takes from its two."""

from typing import Any, NamedTuple

import newton
import numpy as np

from warpenv.physics.building.elements import attributes

_NO_FRICTION = 2e-5
"""MuJoCo Warp warns of anything up to 1e-5."""

FRICTION_MODES = {
    1: newton.ShapeFrictionMode.NONE,
    3: newton.ShapeFrictionMode.SLIDING,
    4: newton.ShapeFrictionMode.SLIDING_TORSIONAL,
    6: newton.ShapeFrictionMode.SLIDING_TORSIONAL_ROLLING,
}
"""By MuJoCo's `condim`."""
CONDIMS = {int(mode): condim for condim, mode in FRICTION_MODES.items()}


class Surface(NamedTuple):
    """The defaults are those of the floor of an asset whose file has none."""

    friction: tuple[float, ...] = (0.0, 0.0, 0.0)
    condim: int = 3
    margin: float = 0.0
    gap: float = 0.0
    solref: tuple[float, ...] = (0.02, 1.0)
    solimp: tuple[float, ...] = (0.9, 0.95, 0.001, 0.5, 2.0)
    priority: int = 0

    @classmethod
    def of(cls, *values: Any) -> "Surface":
        """From a model's arrays."""
        return cls._make(tuple(value.tolist()) if np.ndim(value) else np.asarray(value).item() for value in values)

    def against(self, other: "Surface") -> "Surface":
        """The parameters of a contact between the two. Its priority is 0."""
        if self.priority != other.priority:
            mixed = max(self, other, key=lambda surface: surface.priority)
        else:
            solrefs = np.array([self.solref, other.solref])
            mixed = Surface(
                friction=tuple(map(max, self.friction, other.friction)),
                condim=max(self.condim, other.condim),
                solref=tuple(solrefs.mean(axis=0) if (solrefs[:, 0] > 0).all() else solrefs.min(axis=0)),
                solimp=tuple(np.mean([self.solimp, other.solimp], axis=0)),
            )
        return mixed._replace(margin=self.margin + other.margin, gap=self.gap + other.gap, priority=0)

    def arguments(self, builder: newton.ModelBuilder, **config: Any) -> dict[str, Any]:
        """The keywords of `add_shape` for this surface; `config` adds to its `ShapeConfig`."""
        sliding, torsional, rolling = np.maximum(self.friction, _NO_FRICTION).tolist()
        cfg = builder.ShapeConfig(
            density=0.0,
            mu=sliding,
            mu_torsional=torsional,
            mu_rolling=rolling,
            friction_mode=FRICTION_MODES[self.condim],
            margin=float(self.margin),
            gap=float(self.gap),
            has_particle_collision=False,
            **config,
        )
        custom = attributes(builder, solref=self.solref, geom_solimp=self.solimp, geom_priority=self.priority)
        return {"cfg": cfg, "custom_attributes": custom}
