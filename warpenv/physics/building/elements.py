"""Names, poses and builder attributes shared by the steps that copy a MuJoCo model into Newton."""

from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp

_RAW = 1
_DEFAULTS = {
    "solref": wp.vec2(0.02, 1.0),
    "solref_mode": _RAW,
    "solreflimit": wp.vec2(0.02, 1.0),
    "solreflimit_mode": _RAW,
}


def new_builder(gravity: tuple[float, float, float] = (0.0, 0.0, -9.81)) -> newton.ModelBuilder:
    """A builder whose `mujoco` attributes hold MuJoCo's own numbers, with MuJoCo's defaults.

    We add `plain_slider`, for a lone body that only slides. MuJoCo softens its contacts by its mass alone.
    """
    builder = newton.ModelBuilder(gravity=gravity)
    newton.solvers.SolverMuJoCo.register_custom_attributes(builder)
    for name, default in _DEFAULTS.items():
        builder.custom_attributes[f"mujoco:{name}"].default = default
    frequency = newton.Model.AttributeFrequency.BODY
    builder.add_custom_attribute(
        builder.CustomAttribute("plain_slider", wp.bool, frequency, namespace="mujoco", default=False)
    )
    return builder


def attributes(builder: newton.ModelBuilder, **values: Any) -> dict[str, Any]:
    """The `mujoco` attributes that differ from their defaults: each one stored is copied per world in Python."""
    differing = {}
    for name, value in values.items():
        attribute = builder.custom_attributes[f"mujoco:{name}"]
        if not np.array_equal(np.float32(value), np.float32(attribute.default)):
            differing[attribute.key] = _typed(attribute, value)
    return differing


def add_row(builder: newton.ModelBuilder, prefix: str, **values: Any) -> None:
    """Append one tendon, actuator, contact pair or equality, whose attributes are `mujoco:<prefix><name>`."""
    row = {f"mujoco:{prefix}{name}": value for name, value in values.items()}
    builder.add_custom_values(**{key: _typed(builder.custom_attributes[key], value) for key, value in row.items()})


def _typed(attribute: newton.ModelBuilder.CustomAttribute, value: Any) -> Any:
    plain = np.asarray(value).tolist()
    return attribute.dtype(*plain) if isinstance(plain, list) and attribute.dtype is not wp.float32 else plain


def name_of(mj: mujoco.MjModel, kind: str, index: int) -> str:
    """The file's name of a body, joint, geom and so on, or one made of its kind and number."""
    return str(getattr(mj, kind)(index).name or f"{kind}_{index}")


def refuse(mj: mujoco.MjModel, kind: str, where: Any, what: str, owners: np.ndarray | None = None) -> None:
    """Raise for the first element of `kind` whose row of `where` has anything non-zero. `owners` has each row's."""
    for row in np.nonzero(where)[0][:1]:
        raise ValueError(
            f"{kind} {name_of(mj, kind, row if owners is None else owners[row])!r}: {what} is not supported"
        )


def pose(position: Any, wxyz: Any = (1.0, 0.0, 0.0, 0.0)) -> wp.transform:
    """A MuJoCo position and quaternion as a Warp transform."""
    return wp.transform(wp.vec3(*position), wp.quat(*np.roll(wxyz, -1)))


def rotation(wxyz: np.ndarray) -> np.ndarray:
    """A MuJoCo quaternion as a (3, 3) matrix."""
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, wxyz)
    return matrix.reshape(3, 3)


def mesh_arrays(mj: mujoco.MjModel, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of a mesh's (n, 3) vertices [m], in its geoms' frames, and its (m, 3) faces."""
    vertices = mj.mesh_vert[mj.mesh_vertadr[mesh] :][: mj.mesh_vertnum[mesh]]
    return vertices, mj.mesh_face[mj.mesh_faceadr[mesh] :][: mj.mesh_facenum[mesh]]
