"""The three kinds of asset, and their writers.

Every writer takes `env_ids` with one row of data per id, in the order given, or `env_mask` with a row for every env.
Likewise `joint_ids` or `joint_mask`, `body_ids` or `body_mask`, and so on for `fixed_tendon` and `mocap`. Given data
and selections on the device, a call is one launch: it allocates nothing, never waits, and can be captured.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import warp as wp

from warpenv.assets import writes
from warpenv.assets.arrays import INSTANTANEOUS, PERMANENT, Asset, for_term
from warpenv.assets.data import ArticulationData, CollectionData, Data, RootData
from warpenv.assets.kinematics import refresh_after_write
from warpenv.assets.wrench import WrenchComposer
from warpenv.core.calls import calls
from warpenv.core.codegen import Code
from warpenv.core.mistakes import Mistake
from warpenv.core.names import Patterns, match, require_known
from warpenv.core.selection import Selection
from warpenv.core.view import View
from warpenv.core.write import Writer

_KEYWORDS = {"root": None, "body": "body", "joint": "joint", "tendon": "fixed_tendon", "mocap": "mocap"}
_MISSING = {
    Mistake.NO_BODY: ("body", "body_names"),
    Mistake.NO_JOINT: ("joint", "joint_names"),
    Mistake.NO_TENDON: ("tendon", "fixed_tendon_names"),
    Mistake.NO_SITE: ("site", "site_names"),
}


@dataclasses.dataclass
class Layout:
    """Where an asset's named parts are among a world's bodies, DOFs and tendons."""

    elements: dict[str, dict[str, int]]
    """By kind ("body", "joint", "tendon", "site", "mocap"), then by name."""
    coords: list[int]
    free_bodies: set[int]
    servo_tendons: set[int]
    motor_tendons: set[int]
    other_dofs: dict[str, int]
    """Those of free and ball joints, the root's first."""


def _writer(store: wp.Function, kind: str) -> Callable[..., None]:
    """The method that runs `store` over a selection."""
    item = _KEYWORDS[kind]
    ids, mask = f"{item}_ids", f"{item}_mask"
    values = list(store.input_types)[3:]
    keywords = ["env_ids", "env_mask", *([ids, mask] if item else [])]
    signature = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ["self", *values]]
        + [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in keywords]
    )

    def write(
        self: "BaseAsset", *data: Any, env_ids: Selection = None, env_mask: Selection = None, **rest: Any
    ) -> None:
        selection = rest.pop(ids, None), rest.pop(mask, None)
        if rest or len(data) != len(values):
            require_known("argument", values + keywords, *rest, error=TypeError)
            data = signature.bind(self, *data, **rest).args[1:]
        if data and (data[0] is None or data[-1] is None):
            raise TypeError(f"{' and '.join(values)} must be data, not None.")
        writer = self._writers.get(write) or self._writers.setdefault(write, self.make_writer(store, kind))
        writer(data, env_ids, env_mask, *selection)

    write.__doc__, write.__signature__ = store.__doc__, signature  # type: ignore[attr-defined]
    return write


class BaseAsset:
    """Named bodies in every world, with their `data`, wrench composers and physical parameters."""

    data_class: ClassVar[type[Data]]
    data: Any

    def __init__(self, name: str, layout: Layout, scene: wp.array, arrays: Mapping[str, View], worlds: int) -> None:
        self.name = name
        self.elements = layout.elements
        self._layout = layout
        self._worlds = worlds
        self._writers: dict[Callable, Writer] = {}
        columns = {kind: list(names.values()) for kind, names in layout.elements.items()}
        self.handle = Asset()
        """For kernels that take the scene's columns. A term gets its own, from `argument`."""
        self.handle.scene, self.handle.root = scene, columns["body"][0]
        columns |= {"root": columns["body"][:1], "coord": layout.coords}
        columns["dof"] = [*columns["joint"], *layout.other_dofs.values()]
        self.data = self.data_class(self.handle, arrays, columns)
        self.permanent_wrench_composer = WrenchComposer(self, PERMANENT)
        """Acts until it is replaced, or the world is reset."""
        self.instantaneous_wrench_composer = WrenchComposer(self, INSTANTANEOUS)
        """Acts for the next physics step only."""

    @property
    def body_names(self) -> list[str]:
        return list(self.elements["body"])

    @property
    def mocap_names(self) -> list[str]:
        """The bodies that the file marks as `mocap`."""
        return list(self.elements["mocap"])

    @property
    def has_free_root(self) -> bool:
        return self.handle.root in self._layout.free_bodies

    @property
    def site_names(self) -> list[str]:
        return list(self.elements["site"])

    def find_sites(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        return self._find("site", patterns)

    def find_bodies(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        """Ids and names, in the order of the patterns."""
        return self._find("body", patterns)

    write_mocap_pose_to_sim = _writer(writes.write_mocap_pose, "mocap")
    set_masses = _writer(writes.set_mass, "body")
    set_coms = _writer(writes.set_com, "body")
    set_inertias = _writer(writes.set_inertia, "body")
    set_friction = _writer(writes.set_friction, "body")

    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        """Source for the asset as one argument of a Warp term."""
        return code.call(for_term, self._numbered, alarm, follows_writes)

    @functools.cached_property
    def _numbered(self) -> Asset:
        handle = Asset()
        handle.scene, handle.root = self.handle.scene, 0
        listed: list[int] = []
        kinds = {"body": handle.bodies, "joint": handle.joints, "tendon": handle.tendons, "site": handle.sites}
        for kind, numbering in kinds.items():
            columns = list(self.elements[kind].values())
            numbering.count, numbering.first = len(columns), min(columns, default=0)
            if columns != list(range(numbering.first, numbering.first + len(columns))):
                numbering.first, numbering.is_listed = len(listed), True
                listed += columns
        if listed:
            handle.columns = wp.array(listed, dtype=int, device=handle.scene.device)
        return handle

    def explain(self, mistake: Mistake, number: int) -> Exception:
        """The error for what a term did with the body, joint or tendon of this number."""
        if mistake in _MISSING:
            kind, names = _MISSING[mistake]
            count = len(self.elements[kind])
            return IndexError(f"{self.name!r} has no {kind} {number}. Its {names} count from 0, and are {count}.")
        if mistake == Mistake.NOT_FREE:
            where = f"{self.name!r} is fixed or jointed at {self.body_names[number]!r}"
            return ValueError(f"Only a free body takes a pose or velocity, and {where}.")
        if mistake == Mistake.NOT_MOCAP:
            return ValueError(f"Only a mocap body takes a mocap pose. Those of {self.name!r} are {self.mocap_names}.")
        if mistake in (Mistake.NO_SERVO, Mistake.NO_MOTOR):
            what = "a target only with a <position>" if mistake == Mistake.NO_SERVO else "an effort only with a <motor>"
            tendon = f"{list(self.elements['tendon'])[number]!r} of {self.name!r}"
            return ValueError(f"A tendon takes {what} actuator, and {tendon} has none.")
        return ValueError(
            "It reaches the state through a function that Warp picks only while compiling. Name that function."
        )

    def require(self, mistake: Mistake, columns: list[int]) -> None:
        """Refuse, before any kernel runs, bodies that are not free or tendons that lack the actuator."""
        kind, able = {
            Mistake.NOT_FREE: ("body", self._layout.free_bodies),
            Mistake.NO_SERVO: ("tendon", self._layout.servo_tendons),
            Mistake.NO_MOTOR: ("tendon", self._layout.motor_tendons),
        }[mistake]
        for number, column in enumerate(self.elements[kind].values()):
            if column in columns and column not in able:
                raise self.explain(mistake, number)

    def make_writer(self, store: wp.Function, kind: str, before: wp.Function | None = None) -> Writer:
        """A launcher of `store(asset, w, column, *values)` over the root, or the bodies, joints or tendons."""
        columns = self.data.columns[kind].warp
        selected, used = list(self.elements.get(kind, {}).values()), calls(store)
        if used & {writes.write_link_pose, writes.write_com_velocity}:
            self.require(Mistake.NOT_FREE, [self.handle.root] if kind == "root" else selected)
        if writes.write_mocap_pose in used and not selected:
            raise self.explain(Mistake.NOT_MOCAP, 0)
        # One servo is enough: the target of a tendon without any is not used.
        if writes.set_fixed_tendon_position_target in used and not self._layout.servo_tendons:
            self.require(Mistake.NO_SERVO, selected)
        if writes.set_fixed_tendon_effort_target in used and not self._layout.motor_tendons:
            self.require(Mistake.NO_MOTOR, selected)
        bodies = self.data.arrays["body_q"].warp.shape[1]
        after = (refresh_after_write, bodies) if writes.mark_stale in used else (None, 0)
        return Writer(
            store, self.handle, columns, worlds=self._worlds, item=_KEYWORDS[kind], before=before, after=after
        )

    def _find(self, kind: str, patterns: Patterns) -> tuple[list[int], list[str]]:
        everything = list(self.elements[kind])
        names = match(kind, patterns, everything)
        return [everything.index(name) for name in names], names


class RigidObjectCollection(BaseAsset):
    """Several rigid objects. Each is a body, named by its key; data has shape (envs, objects, ...)."""

    data_class = CollectionData
    data: CollectionData

    write_body_link_pose_to_sim = write_body_pose_to_sim = _writer(writes.write_link_pose, "body")
    write_body_com_pose_to_sim = _writer(writes.write_com_pose, "body")
    write_body_link_velocity_to_sim = _writer(writes.write_link_velocity, "body")
    write_body_com_velocity_to_sim = write_body_velocity_to_sim = _writer(writes.write_com_velocity, "body")


class RigidObject(BaseAsset):
    """One body."""

    data_class: ClassVar[type[Data]] = RootData
    data: RootData

    write_root_link_pose_to_sim = write_root_pose_to_sim = _writer(writes.write_link_pose, "root")
    write_root_com_pose_to_sim = _writer(writes.write_com_pose, "root")
    write_root_link_velocity_to_sim = _writer(writes.write_link_velocity, "root")
    write_root_com_velocity_to_sim = write_root_velocity_to_sim = _writer(writes.write_com_velocity, "root")


class Articulation(RigidObject):
    """A root with jointed bodies. Its joints are the hinges and slides; a ball joint moves, but has no entry."""

    data_class = ArticulationData
    data: ArticulationData

    @property
    def joint_names(self) -> list[str]:
        return list(self.elements["joint"])

    @property
    def dof_names(self) -> list[str]:
        """The joints, then the six of a floating root, then those of other free and ball joints."""
        return [*self.joint_names, *self._layout.other_dofs]

    @property
    def fixed_tendon_names(self) -> list[str]:
        return list(self.elements["tendon"])

    def find_joints(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        return self._find("joint", patterns)

    def find_fixed_tendons(self, patterns: Patterns) -> tuple[list[int], list[str]]:
        return self._find("tendon", patterns)

    write_joint_state_to_sim = _writer(writes.write_joint_state, "joint")
    write_joint_position_to_sim = _writer(writes.write_joint_position, "joint")
    write_joint_velocity_to_sim = _writer(writes.write_joint_velocity, "joint")
    set_joint_position_target = _writer(writes.set_joint_position_target, "joint")
    set_joint_velocity_target = _writer(writes.set_joint_velocity_target, "joint")
    set_joint_effort_target = _writer(writes.set_joint_effort_target, "joint")
    write_joint_stiffness_to_sim = _writer(writes.set_joint_stiffness, "joint")
    write_joint_damping_to_sim = _writer(writes.set_joint_damping, "joint")
    write_joint_armature_to_sim = _writer(writes.set_joint_armature, "joint")
    write_joint_friction_coefficient_to_sim = _writer(writes.set_joint_friction, "joint")
    write_joint_position_limit_to_sim = _writer(writes.set_joint_position_limit, "joint")
    write_joint_velocity_limit_to_sim = _writer(writes.set_joint_velocity_limit, "joint")
    write_joint_effort_limit_to_sim = _writer(writes.set_joint_effort_limit, "joint")
    set_fixed_tendon_stiffness = _writer(writes.set_fixed_tendon_stiffness, "tendon")
    set_fixed_tendon_damping = _writer(writes.set_fixed_tendon_damping, "tendon")
    set_fixed_tendon_position_limit = _writer(writes.set_fixed_tendon_position_limit, "tendon")
    set_fixed_tendon_rest_length = _writer(writes.set_fixed_tendon_rest_length, "tendon")
    set_fixed_tendon_position_target = _writer(writes.set_fixed_tendon_position_target, "tendon")
    set_fixed_tendon_effort_target = _writer(writes.set_fixed_tendon_effort_target, "tendon")
    write_fixed_tendon_properties_to_sim = _writer(writes.mark_changed, "root")
