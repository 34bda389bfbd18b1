"""A copy of what some worlds remember, and its file format."""

import dataclasses
import json
import os
import reprlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from warpenv.core.atomic import replacing

FORMAT_VERSION = 4
"""Version 3 lacks the last episode and the solver's remainders. Version 2 also does not say which task it is of, and
version 1 also has other warm starts and no poses of mocap bodies."""


def _difference(name: str, saved: Any, live: Any) -> str | None:
    """Lists of numbers may differ by rounding, as what is computed on another device does."""
    if saved == live:
        return None
    alike = isinstance(saved, list) and isinstance(live, list) and len(saved) == len(live)
    if alike and all(isinstance(number, float) for number in saved + live):
        at = np.flatnonzero(~np.isclose(saved, live, rtol=1e-5, atol=1e-6))
        return f"{name}[{at[0]}] is {saved[at[0]]:.6g} there and {live[at[0]]:.6g} here" if at.size else None
    there, here = ("absent" if value is None else reprlib.repr(value) for value in (saved, live))
    return f"{name} is {there} there and {here} here"


class Memory:
    """Named tensors of one length. They are copied side by side, so that all of one dtype cost a single operation."""

    def __init__(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self.layout = {name: (tensors[name].dtype, tensors[name].shape[1:]) for name in sorted(tensors)}
        self._columns: dict[torch.dtype, list[torch.Tensor]] = {}
        for name, (dtype, shape) in self.layout.items():
            self._columns.setdefault(dtype, []).append(tensors[name].view(len(tensors[name]), shape.numel()))

    @property
    def first(self) -> torch.Tensor:
        """One of the tensors, for the length and device of all."""
        return next(iter(self._columns.values()))[0]

    def read(self, ids: torch.Tensor | None = None) -> "Rows":
        blocks = {dtype: torch.cat(columns, dim=1) for dtype, columns in self._columns.items()}
        return Rows(self.layout, blocks if ids is None else {dtype: block[ids] for dtype, block in blocks.items()})

    def write(self, rows: "Rows", ids: torch.Tensor | None = None, chosen: torch.Tensor | slice = slice(None)) -> None:
        """Copy all of `rows` to all rows here, or the `chosen` ones to `ids`."""
        for dtype, columns in self._columns.items():
            block = rows.blocks[dtype].to(columns[0].device)
            if ids is not None:
                block = torch.cat(columns, dim=1).index_copy_(0, ids, block[chosen])
            torch.split_with_sizes_copy(block, [column.shape[1] for column in columns], dim=1, out=columns)


@dataclasses.dataclass(frozen=True, eq=False)
class Rows(Mapping[str, torch.Tensor]):
    """What was read from a `Memory`, by name."""

    layout: dict[str, tuple[torch.dtype, torch.Size]]
    blocks: dict[torch.dtype, torch.Tensor]

    def __getitem__(self, name: str) -> torch.Tensor:
        dtype, shape = self.layout[name]
        start = sum(size.numel() for other, (kind, size) in self.layout.items() if kind == dtype and other < name)
        return self.blocks[dtype].narrow(1, start, shape.numel()).view(len(self.blocks[dtype]), *shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self.layout)

    def __len__(self) -> int:
        return len(self.layout)


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """`rows` has a row for each of `env_ids`. `numbers` has one row: the terms' numbers, which all worlds share."""

    env_ids: torch.Tensor
    rows: Rows
    numbers: Rows
    task: dict[str, Any] | None
    """What the env was built from, as plain data by name. Files before version 3 do not have it."""
    version: int = FORMAT_VERSION

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy .npz archive. An existing file is replaced only once the new one is whole."""
        names = {"rows": list(self.rows), "numbers": list(self.numbers)}
        header = json.dumps({"version": self.version, "task": self.task, **names})
        tensors = (self.env_ids, *self.rows.values(), *(number[0] for number in self.numbers.values()))
        with replacing(Path(path)) as file:
            np.savez(file, *(tensor.cpu().numpy() for tensor in tensors), header=np.array(header))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """Read a saved snapshot. Nothing is unpickled."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                env_ids, *arrays = (torch.from_numpy(archive[f"arr_{n}"]) for n in range(len(archive) - 1))
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a whole warpenv snapshot.") from error
        if header["version"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"{path} has format version {header['version']}; this release reads 1 to {FORMAT_VERSION}."
            )
        rows = dict(zip(header["rows"], arrays, strict=False))
        numbers = {name: number[None] for name, number in zip(header["numbers"], arrays[len(rows) :], strict=True)}
        return cls(env_ids, Memory(rows).read(), Memory(numbers).read(), header.get("task"), header["version"])

    def upgraded(self, fresh: Mapping[str, torch.Tensor], shapes: list[int], numbers: Memory) -> "Snapshot":
        """In today's format.

        It gets the `fresh` row of what it lacks, and version 1 also in place of its solver's warm start. There, each
        shape takes the numbers of the stored column that `shapes` gives, or fresh ones for -1, and arguments that its
        terms have gained since keep their `numbers`.
        """
        if self.version == FORMAT_VERSION:
            return self
        blank = {name: row.cpu().expand(len(self.env_ids), *row.shape).clone() for name, row in fresh.items()}
        if self.version > 1:
            added = {name: row for name, row in blank.items() if name.startswith(("episode/", "solver/remainders"))}
            return Snapshot(self.env_ids, Memory(added | dict(self.rows)).read(), self.numbers, self.task)
        rows = {name: tensor for name, tensor in self.rows.items() if not name.startswith("solver/")} | blank
        kept = [shape for shape, column in enumerate(shapes) if column >= 0]
        for name in (name for name in self.rows if name.startswith("scene/shape_")):
            if self.rows[name].shape[1] != max(shapes, default=-1) + 1:
                raise ValueError(f"The snapshot is of another task or solver: they differ in {name!r}.")
            rows[name][:, kept] = self.rows[name][:, [shapes[shape] for shape in kept]]
        terms = {name.rpartition(".")[0] for name in self.numbers}
        gained = {name: row.cpu() for name, row in numbers.read().items() if name.rpartition(".")[0] in terms}
        return Snapshot(self.env_ids, Memory(rows).read(), Memory(gained | dict(self.numbers)).read(), None)

    def require_task(self, task: dict[str, Any]) -> None:
        """Refuse a snapshot of another task, whose weights and physical parameters would replace this one's."""
        if self.task is None or self.task is task:
            return
        found = (_difference(name, self.task.get(name), task.get(name)) for name in self.task | task)
        if differences := [difference for difference in found if difference]:
            listed = "; ".join(differences[:5]) + f"; and {len(differences) - 5} more" * (len(differences) > 5)
            raise ValueError(f"The snapshot is of another task: {listed}.")

    def write_into(self, rows: Memory, numbers: Memory, mask: torch.Tensor | None) -> None:
        """Restore the worlds in `mask`, or all that are here. The numbers come back only if every world does."""
        for saved, live in ((self.rows.layout, rows.layout), (self.numbers.layout, numbers.layout)):
            if saved != live:
                name = min(name for name, _ in saved.items() ^ live.items())
                raise ValueError(f"The snapshot is of another task or solver: they differ in {name!r}.")
        worlds, ids = len(rows.first), self.env_ids.to(rows.first.device)
        if len(ids) and (last := int(ids.max())) >= worlds:
            raise ValueError(f"The snapshot holds world {last}, but the env has only {worlds}.")
        chosen: torch.Tensor | slice = slice(None)
        if mask is not None:
            chosen = mask[ids].nonzero().flatten()
            if len(ids := ids[chosen]) < mask.sum().item():
                raise ValueError("The snapshot does not hold all of the selected worlds.")
        if len(ids) == worlds:
            rows.write(self.rows)
            numbers.write(self.numbers)
        else:
            rows.write(self.rows, ids, chosen)
