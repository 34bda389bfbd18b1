"""Watching a simulation: live in a browser, or as a video file. Both need the `view` extra."""

import contextlib
import itertools
import math
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from time import sleep
from types import SimpleNamespace
from typing import Any

import newton
import numpy as np
import warp as wp

from warpenv.physics.pictures.cameras import Camera, framing
from warpenv.physics.pictures.ground import as_mesh

__all__ = ["Camera", "Viewer", "save_video"]


class Pictures(Sequence[np.ndarray]):
    """A picture of each world at one moment. Only those that are asked for are drawn."""

    def __init__(self, camera: Camera, state: newton.State, worlds: int) -> None:
        self._camera, self._state, self._worlds = camera, SimpleNamespace(body_q=wp.clone(state.body_q)), worlds
        self._drawn: dict[int, np.ndarray] = {}
        wp.synchronize_device(state.body_q.device)  # The copy must be whole before another stream steps on.

    def __len__(self) -> int:
        return self._worlds

    def __getitem__(self, index: Any) -> Any:
        world = range(self._worlds)[index]
        if isinstance(world, range):
            return [self[each] for each in world]
        if world not in self._drawn:
            self._drawn[world] = self._camera.render(self._state, world)
        return self._drawn[world]


class Viewer:
    """Newton's browser viewer, reachable from this machine only, showing the first `worlds` side by side.

    Attributes:
        url: The address to open. It has another port if `port` is taken.
    """

    def __init__(self, model: newton.Model, worlds: int, port: int = 8080) -> None:
        worlds = min(worlds, model.world_count)
        centre, radius = framing(model)
        self._viewer = viewer = newton.viewer.ViewerViser(host="127.0.0.1", port=port, label="warpenv", verbose=False)
        viewer.set_model(model)
        viewer.set_visible_worlds(range(worlds))
        viewer.set_world_offsets((2.5 * radius, 2.5 * radius, 0.0))
        away = radius * (1.5 + 2.0 * math.ceil(math.sqrt(worlds)))
        viewer.set_camera(wp.vec3(*centre) + wp.vec3(0.0, -away, 0.45 * away), pitch=-25.0, yaw=90.0)
        self._places = viewer.world_offsets.numpy().copy()
        self._field = 2.5 * radius * (2 + math.ceil(math.sqrt(worlds)))
        self.url: str = viewer.url
        self._terrain, self._has_looked = getattr(model, "terrain", None), False
        if self._terrain:
            vertices, faces = as_mesh(self._terrain)
            points, indices = wp.array(vertices, wp.vec3, device="cpu"), wp.array(faces.ravel(), int, device="cpu")
            viewer.set_world_offsets((0.0, 0.0, 0.0))
            viewer.log_mesh("terrain", points, indices, color=(0.6, 0.59, 0.56))

    def show(self, state: newton.State, time: float) -> None:
        """Send the state at simulated `time` [s] to the browser. It waits only while the page's Pause is ticked.

        A robot that runs off one side of the field is drawn coming back in on the other. On a terrain each
        is drawn where it is, and the view starts at the first.
        """
        roots = np.nan_to_num(state.body_q.numpy().reshape(len(self._places), -1, 7)[:, 0, :3])
        if not self._terrain:
            laps = np.round((roots + self._places) / self._field) * [1, 1, 0]
            self._viewer.world_offsets.assign(self._places - laps * self._field)
        elif not self._has_looked:
            self._has_looked = True
            self._viewer.set_camera(wp.vec3(*roots[0]) + wp.vec3(0.0, -6.0, 2.8), pitch=-25.0, yaw=90.0)
        self._viewer.begin_frame(time)
        self._viewer.log_state(state)
        self._viewer.end_frame()
        while not self._viewer.should_step():
            sleep(0.02)

    def close(self) -> None:
        self._viewer.close()


def save_video(frames: Iterable[np.ndarray], path: str | os.PathLike[str], fps: float) -> None:
    """Write (height, width, 3) uint8 frames to an .mp4 or .gif as they come. `path` changes only on success."""
    import imageio_ffmpeg

    path = Path(path).absolute()
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise ValueError(f"{path}: a video must end in .mp4 or .gif")
    if path.suffix.lower() == ".gif":
        # Browsers slow down a GIF that is faster than 50 frames a second.
        palette = f"fps={min(fps, 50)},split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"
        encoding = {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", palette]}
    else:
        encoding = {"output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-crf", "20"]}
    path.parent.mkdir(parents=True, exist_ok=True)
    remaining = iter(frames)
    if (first := next(remaining, None)) is None:
        raise ValueError(f"{path}: there are no frames to save")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / f"video{path.suffix}"
        size = (first.shape[1], first.shape[0])
        writer = imageio_ffmpeg.write_frames(
            str(draft), size, fps=fps, quality=None, macro_block_size=1, ffmpeg_log_level="error", **encoding
        )
        with contextlib.closing(writer):
            writer.send(None)
            for frame in itertools.chain([first], remaining):
                writer.send(np.ascontiguousarray(frame))
        draft.replace(path)
