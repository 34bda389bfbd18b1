"""Cameras against geometry, and videos read back."""

import math
import urllib.request

import newton
import numpy as np
import pytest

from warpenv.physics import Box, build_scene, load
from warpenv.physics.pictures.cameras import WorldCameras
from warpenv.physics.pictures.viewing import Camera, Viewer, save_video


@pytest.fixture
def cubes(device):
    """Two worlds with a red 1 m cube on the ground. In the second it has moved 1.5 m along y."""
    part = load(Box((1, 1, 1), color=(1, 0, 0)))
    model = build_scene([part], [((0, 0, 0.5), None)], worlds=2, ground=True, gravity=(0, 0, 0), device=device).model
    state = model.state()
    state.joint_q.assign(np.float32([0, 0, 0.5, 0, 0, 0, 1, 0, 1.5, 0.5, 0, 0, 0, 1]))
    newton.eval_fk(model, state.joint_q, state.joint_qd, state)
    return model, state


def test_depth_is_along_the_axis_and_infinite_on_a_miss(cubes):
    model, state = cubes
    camera = WorldCameras(model, 7, 5, (0, -3, 0.5), (0, 0, 0.5), 2 * math.atan(0.25), far=20)
    camera.update(state)
    depth = camera.depth.numpy().reshape(2, 5, 7)
    np.testing.assert_allclose(depth[:, 1:4, 2:5], np.broadcast_to([[[2.5]], [[4.0]]], (2, 3, 3)), rtol=1e-5)
    np.testing.assert_allclose(depth[1, 4], 0.5 / 0.2, rtol=1e-5)
    assert np.isposinf(depth[:, :3, 0]).all()


def test_the_colour_camera_follows_the_robot(cubes):
    model, state = cubes
    camera = Camera(model, 64, 48)
    images = [camera.render(state, world).astype(int) for world in (0, 1)]
    red = [image[..., 0] > image[..., 2] + 60 for image in images]
    assert images[0].shape == (48, 64, 3)
    assert red[0][24, 32] and not red[0][0].any()
    assert (red[0] != red[1]).mean() < 0.01
    assert np.abs(images[0] - images[1]).max() > 10  # The ground has moved beneath it.


@pytest.mark.parametrize("suffix", ["mp4", "gif"])
def test_a_video_holds_its_frames(tmp_path, suffix):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    levels = [0, 60, 120, 180]
    path = tmp_path / f"my vidéo.{suffix}"
    save_video((np.full((31, 45, 3), level, dtype=np.uint8) for level in levels), path, fps=25)
    reader = ffmpeg.read_frames(str(path))
    assert next(reader)["fps"] == 25
    assert [frame[0] for frame in reader] == pytest.approx(levels, abs=3)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_video_leaves_the_old_file(tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    path = tmp_path / "old.mp4"
    path.write_text("old")

    def frames():
        yield np.zeros((8, 8, 3), dtype=np.uint8)
        raise KeyError

    with pytest.raises(KeyError):
        save_video(frames(), path, fps=25)
    assert path.read_text() == "old"
    with pytest.raises(ValueError, match="mp4 or"):
        save_video(frames(), tmp_path / "video.avi", fps=25)


def test_the_viewer_serves_a_page_on_localhost(cubes):
    pytest.importorskip("viser")
    model, state = cubes
    viewer = Viewer(model, 2, port=18080)
    try:
        viewer.show(state, 0.0)
        assert viewer.url.startswith(("http://127.0.0.1:", "http://localhost:"))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.url) as page:
            assert b"<html" in page.read()
    finally:
        viewer.close()
