"""The files that make up one asset, and what they say beyond the model that is compiled from them."""

import dataclasses
from typing import Any

from warpenv.physics.building.sources import Attachment, RobotFile, Source
from warpenv.physics.building.urdf import Urdf


@dataclasses.dataclass(eq=False)
class Piece:
    """An asset's own file, or one file or primitive that is attached."""

    source: Source
    attachment: Attachment | None = None
    parent: "Piece | None" = None
    """The one whose `attach` lists it."""
    urdf: Urdf | None = None
    foreign_meshes: set[str] = dataclasses.field(default_factory=set)
    """Those that MuJoCo did not read itself."""
    bodies: set[str] = dataclasses.field(default_factory=set)
    """By their names in the asset. Only an asset with attachments lists them."""
    joints: dict[str, str] = dataclasses.field(default_factory=dict)
    """For each joint of its file that the asset has, its name there."""

    @property
    def label(self) -> str:
        return self.source.label if isinstance(self.source, RobotFile) else str(self.source)

    @property
    def prefix(self) -> str:
        return self.parent.prefix + self.attachment.prefix if self.parent and self.attachment else ""

    @property
    def lineage(self) -> list["Piece"]:
        """Itself, its parent and so on."""
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def self_collisions(self) -> bool:
        return isinstance(self.source, RobotFile) and self.source.self_collisions

    @property
    def is_mjcf(self) -> bool:
        return isinstance(self.source, RobotFile) and self.urdf is None


@dataclasses.dataclass
class Notes:
    """What a source says beyond its compiled model."""

    roots: list[str]
    """The bodies that could be the root. There is one, unless the user has yet to choose."""
    pieces: list[Piece]
    """Its own file comes first."""
    is_mjcf: bool = False
    """Whether it stands by the default options too, provided that it has joints."""
    disputed: dict[str, set[Any]] = dataclasses.field(default_factory=dict)
    """By option, the values that its pieces ask for, if they disagree."""

    @property
    def is_assembled(self) -> bool:
        return len(self.pieces) > 1

    @property
    def self_collisions(self) -> bool:
        """In an assembled model, the geoms' bits already say what each piece asks for."""
        return self.is_assembled or self.pieces[0].self_collisions

    @property
    def foreign_meshes(self) -> set[str]:
        return self.pieces[0].foreign_meshes

    def piece_of(self, body: str) -> Piece:
        return next((piece for piece in self.pieces if body in piece.bodies), self.pieces[0])
