"""A copy of what some worlds remember, and its file format."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from warpenv.core.atomic import replacing

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """`rows` has a row for each of `env_ids`. `numbers` are the terms' numbers, which all worlds share."""

    env_ids: torch.Tensor
    rows: dict[str, torch.Tensor]
    numbers: dict[str, torch.Tensor]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy .npz archive. An existing file is replaced only once the new one is whole."""
        header = json.dumps({"version": FORMAT_VERSION, "rows": list(self.rows), "numbers": list(self.numbers)})
        arrays = [tensor.cpu().numpy() for tensor in (self.env_ids, *self.rows.values(), *self.numbers.values())]
        with replacing(Path(path)) as file:
            np.savez(file, *arrays, header=np.array(header))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """Read a saved snapshot. Nothing is unpickled."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                env_ids, *arrays = (torch.from_numpy(archive[f"arr_{n}"]) for n in range(len(archive) - 1))
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a whole warpenv snapshot.") from error
        if header["version"] != FORMAT_VERSION:
            raise ValueError(f"{path} has format version {header['version']}; this release reads {FORMAT_VERSION}.")
        rows = dict(zip(header["rows"], arrays, strict=False))
        return cls(env_ids, rows, dict(zip(header["numbers"], arrays[len(rows) :], strict=True)))

    def write_into(
        self, rows: Mapping[str, torch.Tensor], numbers: Mapping[str, torch.Tensor], mask: torch.Tensor | None
    ) -> None:
        """Restore the worlds in `mask`, or all that are here. The numbers come back only if every world does."""
        for saved, live, skip in ((self.rows, rows, 1), (self.numbers, numbers, 0)):
            for name in sorted(saved.keys() | live.keys()):
                if name not in saved or name not in live or saved[name].shape[skip:] != live[name].shape[skip:]:
                    raise ValueError(f"The snapshot is of another task or solver: they differ in {name!r}.")
        first = next(iter(rows.values()))
        worlds, device = len(first), first.device
        ids, chosen = self.env_ids.to(device), slice(None)
        if len(ids) and ids.max() >= worlds:
            raise ValueError(f"The snapshot holds world {ids.max()}, but the env has only {worlds}.")
        if mask is not None:
            chosen = mask[ids].nonzero().flatten()  # type: ignore[assignment]
            if len(chosen) < mask.sum():  # type: ignore[arg-type]
                raise ValueError("The snapshot does not hold all of the selected worlds.")
        ids = ids[chosen]
        for name, live_rows in rows.items():
            saved_rows = self.rows[name].to(device)
            live_rows.index_copy_(0, ids, saved_rows if mask is None else saved_rows[chosen])
        if len(ids) == worlds:
            for name, number in numbers.items():
                number.copy_(self.numbers[name])
