"""The assets of a task, built into one simulation, and their share of the step."""

from collections.abc import Callable, Mapping
from typing import Any

import newton
import warp as wp

from warpenv import physics
from warpenv.assets import reads, writes
from warpenv.assets.actuators import Motors, actuate
from warpenv.assets.arrays import Asset, Mount
from warpenv.assets.asset import Articulation, Layout, RigidObject, RigidObjectCollection
from warpenv.assets.config import ArticulationCfg, AssetCfg, RigidObjectCfg, RigidObjectCollectionCfg
from warpenv.assets.kinematics import refresh_body
from warpenv.assets.members import Member, coord_of
from warpenv.assets.memory import lay_out
from warpenv.assets.tiles import Tiles
from warpenv.assets.transmissions import Transmissions
from warpenv.assets.wrench import apply_wrenches
from warpenv.core.codegen import Code
from warpenv.core.names import Named
from warpenv.core.program import Inline, Op, each, together, when
from warpenv.core.random import Streams
from warpenv.core.sequences import delayed
from warpenv.core.store import Store
from warpenv.core.view import View

MAX_POSITION, MAX_VELOCITY = 1e10, 1e6
"""A world beyond these has diverged. Within them, squares and sums stay finite in float32."""

_CLASSES = {ArticulationCfg: Articulation, RigidObjectCfg: RigidObject, RigidObjectCollectionCfg: RigidObjectCollection}
_RATES = {newton.JointType.FREE: ("vx", "vy", "vz", "wx", "wy", "wz"), newton.JointType.BALL: ("wx", "wy", "wz")}


@wp.func
def _is_sound(asset: Asset, w: int, k: int) -> bool:
    """Whether coordinate k and, if there is one, velocity k are finite and within bounds."""
    velocity = asset.scene[0].joint_qd[w, wp.min(k, asset.scene[0].joint_qd.shape[1] - 1)]
    return wp.abs(asset.scene[0].joint_q[w, k]) < MAX_POSITION and wp.abs(velocity) < MAX_VELOCITY


@wp.func
def _restore_target(asset: Asset, w: int, joint: int) -> None:
    writes.set_joint_position_target(asset, w, joint, reads.default_joint_pos(asset, w, joint))


@wp.func
def _restore_mocap(asset: Asset, w: int, body: int) -> None:
    """A write makes the solver read the model again, so it is made only where it changes something."""
    pose = reads.default_body_pose(asset, w, body)
    in_place = reads.body_link_pose_w(asset, w, body) == pose
    if not in_place:
        writes.write_mocap_pose(asset, w, body, pose)


@wp.func
def _restore_tendon(asset: Asset, w: int, tendon: int) -> None:
    writes.set_fixed_tendon_position_target(asset, w, tendon, reads.fixed_tendon_length(asset, w, tendon))


class Scene(Named[Any]):
    """The assets by name.

    Attributes:
        placed: Each robot and object, and where it starts in a world's arrays.
        sites: For each site of any asset, its body's column and its pose on that body.
        tiles: Where the worlds are on the terrain, if there is one.
    """

    def __init__(
        self,
        assets: Mapping[str, AssetCfg],
        members: list[Member],
        motors: Motors,
        built: physics.Scene,
        sim: physics.Simulation,
        code: Code,
        store: Store,
    ) -> None:
        super().__init__("asset")
        self.placed, self._motors = list(zip(members, built.offsets, strict=True)), motors
        self._code, self._size, self._root_poses = code, built.per_world, built.root_poses
        layouts, mounts = dict[str, Layout](), list[Mount]()
        for name, cfg in assets.items():
            placed = [(member, at) for member, at in self.placed if member.asset == name]
            layouts[name] = _layout(placed, mounts, collection=isinstance(cfg, RigidObjectCollectionCfg))
        self.sites = [(mount.column, mount.pose) for mount in mounts]
        scene, self._arrays = lay_out(built, [member.part for member in members], mounts, sim, motors, store)
        views = {name: View(array) for name, array in self._arrays.items()}
        for name, cfg in assets.items():
            kind = next(_CLASSES[base] for base in type(cfg).__mro__ if base in _CLASSES)
            self.add(name, kind(name, layouts[name], scene, views, code.worlds))
        self._any = next(iter(self.values())).handle
        self.tiles = Tiles(built, self._any, self._arrays["tile"], code) if built.model.terrain else None
        self._transmissions = Transmissions(self.placed, motors, self._any, sim, code, store)
        self._added_armature = sim.added_armature.reshape((code.worlds, -1))

        self._prompt = [dof for dofs, delay in motors.groups if not delay[1] for dof in dofs]
        self._delays = [
            (dofs, delay, store.zeros(f"delay/{n}", delay[1] + 1, len(dofs), dtype=wp.vec3, episodic=False))
            for n, (dofs, delay) in enumerate(motors.groups)
            if delay[1]
        ]
        self._lags = store.zeros("delay/lags", len(self._delays), dtype=int)
        self._ticks = store.zeros("delay/ticks", len(self._delays), dtype=int)

    def shapes_of(self, asset: str) -> list[int]:
        """The columns of an asset's shapes."""
        own = ((at.shape, len(member.part.shapes.all)) for member, at in self.placed if member.asset == asset)
        return [first + k for first, count in own for k in range(count)]

    def carried_by(self, dof: int) -> range:
        """The columns of the bodies that a DOF moves."""
        link = self._topology("links")[self._topology("link_of_dof")[dof]]
        return range(link["child"], link["end"])

    def stands_alone(self, body: int) -> bool:
        """Whether the body of a column has neither a parent nor a child."""
        link = self._topology("links")[self._topology("link_of_body")[body]]
        return bool(link["parent"] < 0 and link["end"] == body + 1)

    def is_free(self, body: int) -> bool:
        return bool(self._topology("free_root")[body] == body)

    def _topology(self, name: str) -> Any:
        return getattr(self._any.scene.keep[0], name).numpy()

    def check_state(self, react: Callable[[str], str]) -> Inline:
        """`react(sound)` is the source that deals with a coordinate, given the source that says if it is in bounds."""
        return each(self._size.coord, react(self._code.call(_is_sound, self._any, "w", "k")))

    def restore_defaults(self, streams: Streams) -> list[Op]:
        """The default state and targets, and new actuator delays."""
        code, size = self._code, self._size
        ops: list[Op] = [
            each(size.coord, code.call(writes.write_default_state, self._any, "w", "k")),
            each(size.dof, code.call(_restore_target, self._any, "w", "k")),
        ]
        if mocap := [at.body + body for member, at in self.placed for body in member.part.mocap.values()]:
            ops.append(each(len(mocap), code.call(_restore_mocap, self._any, "w", code.lookup(mocap))))
        for n, (_, delay, _) in enumerate(self._delays):
            rng, bounds = code.local(), code.constants(int, [delay[0], delay[1] + 1])
            draw = f"{code.at(self._lags, n)} = wp.randi({rng}, {', '.join(bounds)})"
            ops.append(Inline(f"{rng} = {streams.source(f'delay/{n}')}\n{draw}"))
        targets = each(size.tendon, code.call(_restore_tendon, self._any, "w", "k"))
        return [*together(ops), *together([targets, *self._transmissions.restore_defaults()])]

    def refresh_bodies(self) -> list[Op]:
        """Forward kinematics, in the worlds whose joints were written."""
        stale, refresh = self._code.at(self._arrays["stale"]), self._code.call(refresh_body, self._any, "w", "k")
        return [*when(stale, [each(self._size.body, refresh)]), Inline(f"{stale} = False")]

    def describe(self) -> dict[str, Any]:
        """Each robot and object as it was built, before any randomisation."""
        placed = zip(self.placed, self._root_poses, strict=True)
        return {member.name: member.describe(self._motors, at.dof, pose) for (member, at), pose in placed}

    def before_physics(self) -> list[Inline]:
        """Actuators and external wrenches."""
        code, commands = self._code, self._arrays["command"]
        ops = [each(self._size.body, code.call(apply_wrenches, self._any, "w", "k"))]
        if self._prompt:
            joint = code.lookup(sorted(self._prompt))
            ops.append(each(len(self._prompt), self._actuate(joint, code.at(commands, joint))))
        for n, (dofs, _, ring) in enumerate(self._delays):
            joint, tick = code.lookup(dofs), code.at(self._ticks, n)
            command = code.call(delayed, ring, "w", "k", tick, code.at(self._lags, n), code.at(commands, joint))
            ops.append(each(len(dofs), self._actuate(joint, command)))
        ticks = code.at(self._ticks, "k")
        count = each(len(self._delays), f"{ticks} = {ticks} + 1")
        return [*self._transmissions.before_actuators(), *together(ops), count]

    def _actuate(self, joint: str, command: str) -> str:
        inputs = self._transmissions.command(joint, command), *self._transmissions.other_efforts(joint)
        return self._code.call(actuate, self._any, self._added_armature, "w", joint, *inputs)


def _layout(placed: list[tuple[Member, physics.Offsets]], mounts: list[Mount], *, collection: bool) -> Layout:
    """The asset's sites are appended to `mounts`."""
    layout = Layout({"body": {}, "joint": {}, "tendon": {}, "site": {}, "mocap": {}}, [], set(), set(), set(), {})
    for member, at in placed:
        part = member.part
        bodies = {member.name.removeprefix(f"{member.asset}/"): part.root} if collection else part.bodies
        layout.elements["body"] |= {name: at.body + body for name, body in bodies.items()}
        layout.elements["mocap"] |= {
            name: at.body + body for name, body in bodies.items() if body in part.mocap.values()
        }
        layout.elements["joint"] |= {name: at.dof + dof for name, dof in part.joints.items()}
        layout.elements["tendon"] |= {name: at.tendon + tendon for name, tendon in part.tendons.items()}
        for name, (body, pose) in member.sites.items():
            mount, columns = Mount(), list(layout.elements["body"].values())
            if at.body + body in columns:  # A collection has only each object's root.
                mount.pose, mount.column, mount.number = pose, at.body + body, columns.index(at.body + body)
                layout.elements["site"][f"{next(iter(bodies))}/{name}" if collection else name] = len(mounts)
                mounts.append(mount)
        layout.coords += [at.coord + coord_of(part, dof) for dof in part.joints.values()]
        joints = zip(part.builder.joint_child, part.builder.joint_type, strict=True)
        layout.free_bodies |= {at.body + body for body, kind in joints if kind == newton.JointType.FREE}
        for name, body in bodies.items():
            link = part.builder.joint_child.index(body)
            rates, first = _RATES.get(part.builder.joint_type[link], ()), at.dof + part.builder.joint_qd_start[link]
            layout.other_dofs |= {f"{name}/{rate}": first + k for k, rate in enumerate(rates)}
        for tendon, drive in zip(part.tendons.values(), part.tendon_drives, strict=True):
            if drive:
                (layout.servo_tendons if drive.stiffness else layout.motor_tendons).add(at.tendon + tendon)
    return layout
