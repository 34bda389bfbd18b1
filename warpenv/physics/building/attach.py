"""Join the pieces of an asset into one `MjSpec`, in which each means what it meant alone."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from warpenv.core.names import require_known
from warpenv.physics.building import classes, drives, fields, meshes, prune, settings, specs, touch
from warpenv.physics.building.pieces import Notes, Piece

_PUBLIC = {"bodies": "body", "joints": "joint", "sites": "site", "tendons": "tendon"}
"""The elements that a task selects by name."""
_PRIVATE = ("geoms", "meshes", "materials", "actuators", "equalities", "pairs", "excludes", "frames")
_REFERENCES = [
    *((users, "meshname", "meshes") for users in ("geoms", "sites")),
    *((users, "material", "materials") for users in ("geoms", "sites", "tendons", "meshes")),
    *(("pairs", end, "geoms") for end in ("geomname1", "geomname2")),
]
_PAIR = ("friction", "margin", "gap", "solref", "solreffriction", "solimp")


@contextlib.contextmanager
def blame(piece: Piece) -> Iterator[None]:
    """Name an attached piece in the errors that it causes."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"attached {piece.label}: {error}" if piece.parent else error) from None


class Assembly:
    """The first of `files`, with the others attached in their order. Their specs are used up.

    Attributes:
        spec: The whole. It needs `finish`, once its base is set.
    """

    def __init__(self, files: Mapping[Piece, mujoco.MjSpec], notes: Notes) -> None:
        (main, self.spec), *attached = files.items()
        self._notes = notes
        self._rules: dict[Piece, touch.Rules] = {}
        self._mounts: dict[Piece, dict[str, tuple[str, np.ndarray, np.ndarray]]] = {}
        classes.empty(files.values())
        self._start(main)
        firm = [main.is_mjcf and bool(self.spec.joints)]
        parts = {}
        for piece, spec in attached:
            with blame(piece):
                parts[piece] = self._prepare(piece, spec)
            firm.append(piece.is_mjcf and bool(spec.joints))
        notes.is_mjcf, notes.disputed = any(firm), settings.share_options(list(files.values()), firm)
        for piece, spec in attached:
            with blame(piece):
                self._attach(piece, spec, *parts[piece])

    def finish(self) -> None:
        touch.rewrite_bits(self.spec, self._notes, self._rules, self._floor, self._paired)
        touch.exclude_neighbours(self.spec, self._notes, self._rules)

    def _start(self, piece: Piece) -> None:
        spec = self.spec
        mj = _compile(spec)
        drives.check_actuators(mj)
        rules = self._rules[piece] = touch.Rules.of(mj)
        self._floor: str | None = None
        for floor in (geom for geom in spec.geoms if geom.id == rules.floor):
            self._floor = floor.name = floor.name or specs.free_name("floor", {geom.name for geom in spec.geoms})
        self._paired = set(rules.floor_pairs)
        for index, mesh in enumerate(spec.meshes):  # One without a name takes its file's.
            mesh.name = mj.mesh(index).name
        settings.localize(spec, mj)
        spec.compiler.conflict = mujoco.mjtConflict.mjCONFLICT_WARNING  # The options that count are settled here.
        self._register(piece, mj, {(kind, e.name): e.name for kind in _PUBLIC for e in getattr(spec, kind)})

    def _prepare(self, piece: Piece, spec: mujoco.MjSpec) -> tuple[mujoco.MjModel, str, set[tuple[str, str]]]:
        """Reduce a file to its root's tree. Returns its model as it was, that root, and the names that are made up."""
        kinds = ("bodies", "joints", "tendons")
        unnamed = [(kind, element) for kind in kinds for element in getattr(spec, kind) if not element.name]
        specs.name_elements(spec)
        made_up = {(kind, element.name) for kind, element in unnamed}
        if not spec.worldbody.bodies:
            raise ValueError("it has no body to attach")
        roots = [root.name for root in specs.find_roots(spec, getattr(piece.source, "root", None))]
        if len(roots) > 1:
            raise ValueError(
                f"any of {', '.join(map(repr, roots))} could be the root. "
                f"Name one, as in RobotFile(path, root={roots[0]!r})"
            )
        mj = _compile(spec)
        self._rules[piece] = touch.Rules.of(mj)
        settings.localize(spec, mj)
        prune.keep_tree(spec, mj, roots[0])
        kept = spec.compile()
        fields.check_fields(kept)
        kept.opt.disableactuator = mj.opt.disableactuator
        drives.check_actuators(kept)
        meshes.inline_all(spec, kept)
        return mj, roots[0], made_up

    def _attach(
        self, piece: Piece, spec: mujoco.MjSpec, mj: mujoco.MjModel, root: str, made_up: set[tuple[str, str]]
    ) -> None:
        frame = self._frame(piece, mj.body(root))
        names = _free_names(spec, self.spec, piece.prefix, made_up)
        self._register(piece, mj, names)
        self.spec.attach(spec, prefix=piece.prefix, frame=frame)
        for geom, pair in self._rules[piece].floor_pairs.items():
            if name := names.get(("geoms", geom)):
                self._paired.add(name)
                if self._floor:
                    numbers = {field: getattr(mj, f"pair_{field}")[pair] for field in _PAIR}
                    self.spec.add_pair(geomname1=self._floor, geomname2=name, condim=mj.pair_dim[pair], **numbers)

    def _register(self, piece: Piece, mj: mujoco.MjModel, names: Mapping[tuple[str, str], str]) -> None:
        """Note what a piece has brought. Its mounts go by the names that each file above it knows them by."""
        bodies, piece.joints, sites = (
            {old: new for (kind, old), new in names.items() if kind == wanted and old}
            for wanted in ("bodies", "joints", "sites")
        )
        bodies.pop("world", None)
        piece.bodies = set(bodies.values())
        mounts = {name: (name, np.zeros(3), np.array([1.0, 0, 0, 0])) for name in bodies.values()}
        for old, name in sites.items():
            if body := bodies.get(mj.body(mj.site(old).bodyid[0]).name):
                mounts[name] = body, mj.site(old).pos, mj.site(old).quat
        for above in piece.lineage:
            known = {name.removeprefix(above.prefix): mount for name, mount in mounts.items()}
            self._mounts[above] = known | self._mounts.get(above, {})

    def _frame(self, piece: Piece, root: Any) -> mujoco.MjsFrame:
        """Where the piece's world has to be for its root to lie at the mount, with the offset."""
        assert piece.parent and piece.attachment
        mount, mounts = piece.attachment.mount, self._mounts[piece.parent]
        if mount not in mounts and mount in ["world", *(site.name for site in self.spec.worldbody.sites)]:
            raise ValueError(f"the mount {mount!r} is on the world, not on a body. Make it an asset of its own")
        require_known("site or body", mounts, mount)
        body, *at_mount = mounts[mount]
        rot = np.roll(piece.attachment.rot, 1) / np.linalg.norm(piece.attachment.rot)
        at_root, back, pos, quat = (np.empty(3), np.empty(4)), (np.empty(3), np.empty(4)), np.empty(3), np.empty(4)
        mujoco.mju_mulPose(*at_root, *at_mount, np.array(piece.attachment.pos), rot)
        mujoco.mju_negPose(*back, root.pos, root.quat)
        mujoco.mju_mulPose(pos, quat, *at_root, *back)
        return self.spec.body(body).add_frame(pos=pos, quat=quat)


def _compile(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a piece alone, without what the compiler would then do to the others, or to the frame of a mount."""
    if spec.compiler.discardvisual:
        spec.discard_visual()
    spec.compiler.discardvisual = spec.compiler.alignfree = False
    for joint in spec.joints:
        joint.align = mujoco.mjtAlignFree.mjALIGNFREE_FALSE
    return spec.compile()


def _free_names(
    spec: mujoco.MjSpec, whole: mujoco.MjSpec, prefix: str, made_up: set[tuple[str, str]]
) -> dict[tuple[str, str], str]:
    """Change the names that would clash with those in `whole`, unless a task may use them.

    Returns what each element will be called there, by its kind and its old name.
    """
    names = {}
    for kind in (*_PUBLIC, *_PRIVATE):
        elements = [element for element in getattr(spec, kind) if element.name and element != spec.worldbody]
        taken = {e.name.removeprefix(prefix) for e in getattr(whole, kind) if e.name.startswith(prefix)}
        own = {element.name for element in elements}
        for element in elements:
            if (old := element.name) in taken:
                if kind in _PUBLIC and (kind, old) not in made_up:
                    advice = "another prefix=" if prefix else 'a prefix, as in prefix="tool/"'
                    raise ValueError(
                        f"there is a {_PUBLIC[kind]} called {prefix + old!r} already. Give the Attachment {advice}"
                    )
                element.name = specs.free_name(old, taken | own)
                own.add(element.name)
            names[kind, old] = element.name
    for users, field, kind in _REFERENCES:
        for user in getattr(spec, users):
            if name := names.get((kind, getattr(user, field))):
                setattr(user, field, name)
    return {key: prefix + name for key, name in names.items()}
