"""Tiles, their layout, a user's own data, and what is refused."""

import mujoco
import numpy as np
import pytest
import torch
from file_scenes import mjcf
from PIL import Image
from terrains import SCENERY, one_tile

from warpenv.envs import quadruped_terrain
from warpenv.physics import RobotFile, load
from warpenv.terrain import (
    Boxes,
    Flat,
    Gap,
    HeightMap,
    Rough,
    Slope,
    Stairs,
    SteppingStones,
    Terrain,
    TerrainCfg,
    TerrainFile,
    Tile,
    Waves,
)
from warpenv.terrain.mjcf import save_terrain

GENERATORS = [Flat(), Stairs(), Stairs(inverted=True), Boxes(), Gap(), SteppingStones(), Slope(), Rough(), Waves()]


def heights(terrain, points):
    return terrain.height_at(np.array(points, dtype=float)).cpu().numpy()


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda generator: type(generator).__name__)
@pytest.mark.parametrize("difficulty", [0.0, 1.0])
@pytest.mark.parametrize("size", [(8, 8), (7.3, 5.1)])
def test_fault_39_every_tile_is_whole_and_has_a_level_rim(device, generator, difficulty, size):
    terrain = Terrain(one_tile(lambda _, *rest: generator(difficulty, *rest), size=size, border=0), device)
    grid = np.stack(np.meshgrid(*(np.linspace(-side / 2, side / 2, 321) for side in size)), axis=-1)
    found = heights(terrain, grid)
    assert np.isfinite(found).all() and np.abs(found).max() < 2
    np.testing.assert_allclose([found[[0, -1]], found[:, [0, -1]].T], 0, atol=1e-5)
    assert isinstance(generator, Flat) or not difficulty or np.ptp(found) > 0.05


def test_fault_39_stairs_have_true_risers(device):
    terrain = Terrain(one_tile(Stairs(rise=(0.15, 0.15), rim=0.3)), device)
    np.testing.assert_allclose(heights(terrain, [(x - 4, 0) for x in (0.29, 0.31, 0.61)]), [0, 0.15, 0.3], atol=1e-6)


def test_the_tiles_have_their_stated_shapes(device):
    def hardest(generator, points):
        return heights(Terrain(one_tile(lambda _, *rest: generator(1.0, *rest)), device), points)

    np.testing.assert_allclose(
        hardest(Stairs(inverted=True), [(0, 0), (1.3, 0), (0, -2.9)]), [-1.61, -1.38, -0.23], 1e-5
    )
    np.testing.assert_allclose(hardest(Slope(), [(3, 0), (0, 0)]), [0.4 * 0.7, 0.4 * 2.7**2 / 3.7], 1e-4)
    np.testing.assert_allclose(hardest(Gap(), [(1.4, 0), (1.6, 0), (0, 1.9), (2.1, 0)]), [0, -1, -1, 0], atol=1e-6)
    np.testing.assert_allclose(hardest(Waves(), [(0.5, 0), (-0.5, 1)]), [0.2, -0.2], 1e-4)
    np.testing.assert_allclose(hardest(Boxes(), [(0.9, -0.9)]), [0.2])
    line = hardest(SteppingStones(), [(x, 2.25) for x in np.arange(-3, 3, 0.01)])
    assert (line == -1).mean() == pytest.approx(0.2 / 0.5, abs=0.03) and np.abs(line[line > -1]).max() <= 0.05


def test_rows_get_harder_and_columns_follow_the_shares(device):
    terrain = Terrain(quadruped_terrain(), device)
    assert [terrain.kinds.count(kind) for kind in terrain.cfg.tiles] == [4, 4, 4, 4, 2, 2]
    assert terrain.half_size.tolist() == [60, 100]
    origins = terrain.origins.cpu().numpy()
    np.testing.assert_array_equal(origins[[0, 9], [0, 19], :2], [(-36, -76), (36, 76)])
    difficulty = (origins[:, :4, 2] / 7 - 0.025) / 0.095
    np.testing.assert_array_equal(np.floor(10 * difficulty), np.tile(np.arange(10)[:, None], 4))
    assert Terrain(quadruped_terrain(), device).digest == terrain.digest
    assert heights(terrain, [(59.9, -99.9), (60.1, 0)]).tolist() == [0, -np.inf]


def test_heights_come_from_an_array_or_a_picture_as_users_save_it(device, tmp_path):
    """Each is highest at the greatest x and y, and half as high at the least x and the greatest y."""
    array = np.array([[0.0, 0, 0], [0.4, 0, 1]])
    np.save(tmp_path / "a.npy", array)
    grey = (array[::-1] * 255).round().astype(np.uint8)
    Image.fromarray(grey).save(tmp_path / "grey.png")
    Image.fromarray(grey).convert("RGBA").save(tmp_path / "colour.PNG")
    Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.float32(array[::-1])).save(tmp_path / "float.tif")
    for source in [array, array.tolist(), torch.tensor(array), *map(str, tmp_path.iterdir())]:
        terrain = Terrain(TerrainCfg({"own": HeightMap(source, scale=2.0)}, size=(4, 2)), device)
        assert terrain.origins.shape == (1, 1, 3)
        np.testing.assert_allclose(
            heights(terrain, [(2, 1), (-2, 1), (2, -1)]), [2, 0.8, 0], atol=1e-4, err_msg=str(source)
        )


def test_a_terrain_saved_as_mjcf_has_the_same_heights_in_mujoco(device, write, tmp_path):
    tiles = {"a": Stairs(), "b": Rough(), "c": TerrainFile(write(SCENERY.format(""))), "d": Slope(inverted=True)}
    terrain = Terrain(TerrainCfg(tiles, size=(8, 8), levels=2, columns=4), device)
    save_terrain(terrain, tmp_path / "terrain.xml")
    mj = mujoco.MjModel.from_xml_path(str(tmp_path / "terrain.xml"))
    mujoco.mj_forward(mj, data := mujoco.MjData(mj))
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform((-9, -17), (9, 17), (500, 2)), rng.uniform((1.5, 3.5), (6.5, 4.5), (500, 2))])
    theirs = [9 - mujoco.mj_ray(mj, data, [*point, 9], [0, 0, -1], None, True, -1, None) for point in points]
    np.testing.assert_allclose(heights(terrain, points), theirs, atol=1e-4)


def test_a_robot_file_with_a_height_field_says_what_to_do(write):
    file = write(SCENERY.format('<body><freejoint/><geom size=".1"/></body>'))
    with pytest.raises(ValueError, match=r"height field.*scenery=False.*TerrainFile"):
        load(RobotFile(file))
    assert len(load(RobotFile(file, scenery=False)).shapes.all) == 1


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        (TerrainCfg({}), "at least one kind of tile"),
        (TerrainCfg({"a": Stairs}), r"tiles\['a'\]: Expected a generator"),
        (TerrainCfg({"own": HeightMap([[0, 1], [np.nan, 0]])}), r"tiles\['own'\]: heights\[1, 0\] is nan"),
        (TerrainCfg({"own": HeightMap([0, 1, 2])}), "at least 2 rows"),
        (TerrainCfg({"own": lambda *_: None}), "neither boxes nor heights"),
        (TerrainCfg({"own": lambda *_: Tile([(1, 0, 0, 1, 0)])}), "ends before it starts"),
        (TerrainCfg({"own": lambda *_: Tile([(1, 1, 2, 2, 0)])}), "no ground where robots start"),
        (TerrainCfg({"a": Rough(resolution=1e-5)}), "resolution of 1e-05 m would take"),
        (TerrainCfg({"a": Rough(resolution=0.01)}, levels=1000, columns=1000), "such tiles would take"),
        (TerrainCfg({"a": Flat()}, levels=10_000, columns=10_000), "So many tiles would take"),
        (TerrainCfg({"a": Flat()}, levels=0), "levels must be"),
        (TerrainCfg({"a": Flat(), "b": Flat()}, columns=1), "2 kinds of tile"),
        (TerrainCfg({"a": Flat()}, shares={"b": 1}), "Unknown tile 'b'"),
        (TerrainCfg({"a": Stairs()}, size=(2, 2)), "no room for this rim and platform"),
        (TerrainCfg({"a": Stairs(rise=0.1)}), "rise is a pair"),
    ],
)
def test_an_impossible_terrain_is_refused_by_name(device, cfg, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Terrain(cfg, device)


def test_a_file_whose_geoms_differ_in_friction_is_refused(device, write):
    file = write(mjcf('<geom type="plane" size="0 0 1"/><geom name="ice" type="box" size="1 1 .1" friction=".05"/>'))
    with pytest.raises(ValueError, match="'ice' differ in friction"):
        Terrain(TerrainCfg({"own": TerrainFile(file)}), device)
