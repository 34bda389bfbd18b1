import inspect
import itertools
import random

import numpy as np
import pytest
import torch
import warp as wp
from asset_scenes import WORLDS, assert_same_memory, close, host, id_forms, lab, mask_forms, memory
from asset_writers import WRITERS, poses, scatter
from torch.utils._python_dispatch import TorchDispatchMode

from warpenv.assets import Articulation, RigidObjectCollection
from warpenv.core import View

EVERY_WRITER = pytest.mark.parametrize("case", WRITERS, ids=str)


@pytest.fixture
def env(device):
    env = lab(device)
    scatter(env)
    return env


def selections(name, size, rng, device):
    """(keywords, the ids they select, whether the data is compact) for every form, each with ids of its own."""
    yield {}, list(range(size)), False
    for span in (slice(None), slice(None, None, -1), slice(1, None, 2), slice(0, 0)):
        yield {f"{name}_ids": span}, list(range(size))[span], True
    yield {f"{name}_ids": []}, [], True
    for form in id_forms([], device):
        ids = rng.sample(range(size), rng.randint(1, size))
        yield {f"{name}_ids": id_forms(ids, device)[form]}, ids, True
    for form in mask_forms([], size, device):
        ids = rng.sample(range(size), rng.randint(1, size))
        yield {f"{name}_mask": mask_forms(ids, size, device)[form]}, ids, False


def test_no_writer_is_left_out_of_these_tests():
    kinds = (Articulation, RigidObjectCollection)
    methods = {getattr(kind, name) for kind in kinds for name in dir(kind) if name.startswith(("set_", "write_"))}
    tested = {getattr(kind, case.method, None) for kind in kinds for case in WRITERS}
    elsewhere = ("write_fixed_tendon_properties_to_sim", "write_mocap_pose_to_sim", "set_fixed_tendon_effort_target")
    assert methods - tested == {getattr(Articulation, name) for name in elsewhere}


@EVERY_WRITER
def test_a_writer_changes_what_is_selected_in_any_form_and_no_more(env, case, device):
    rng, size = random.Random(str(case)), case.size(env)
    axes = [list(selections(name, count, rng, device)) for name, count in zip(["env", case.item], size, strict=False)]
    rng.shuffle(axes[-1])
    for picked in zip(*axes, strict=True):
        before, remembered = case.read(env), memory(env)
        full, chosen = case.draw(size, device), torch.zeros(size, dtype=torch.bool)
        data, keywords = full, {}
        for axis, (keyword, ids, compact) in enumerate(picked):
            rows = torch.tensor(ids, dtype=torch.long, device=device)
            data = [values.index_select(axis, rows) if compact else values for values in data]
            keywords |= keyword
        for index in itertools.product(*(ids for _, ids, _ in picked)):
            chosen[index] = True
        case.write(env, *data, **keywords)
        case.check(env, before, full, chosen)
        assert_same_memory(env, remembered, [world for world in range(WORLDS) if world not in picked[0][1]])


@EVERY_WRITER
def test_a_writer_leaves_the_other_assets_alone(env, case, device):
    def others():
        return [other.read(env) for other in WRITERS if other.asset != case.asset]

    before = others()
    case.write(env, *case.draw(case.size(env), device))
    torch.testing.assert_close(others(), before, atol=1e-5, rtol=1e-5)


@EVERY_WRITER
def test_nan_behind_an_all_false_mask_changes_nothing(env, case, device):
    size, before = case.size(env), memory(env)
    data = [values * torch.nan for values in case.draw(size, device)]
    for name, count in zip(["env", case.item], size, strict=False):
        case.write(env, *data, **{f"{name}_mask": torch.zeros(count, dtype=torch.bool, device=device)})
    assert_same_memory(env, before)


@EVERY_WRITER
def test_data_of_the_wrong_shape_is_refused_before_any_write(env, case, device):
    size, before = case.size(env), memory(env)
    *good, last = case.draw(size, device)
    mask = torch.tensor([True, False, True, False], device=device)
    wider = torch.cat([last, last], -1)
    for wrong in (last[:-1], last[0], last[..., None], wider, wp.from_torch(wider), wider.cpu().numpy()):
        with pytest.raises(ValueError, match=r"has shape .* is needed"):
            case.write(env, *good, wrong)
    with pytest.raises(ValueError, match="a mask takes a row for everything"):
        case.write(env, *(values[mask] for values in [*good, last]), env_mask=mask)
    with pytest.raises(ValueError, match="Ids take one row per id"):
        case.write(env, *good, last, env_ids=[0, 2])
    assert_same_memory(env, before)


class NoTorchOperations(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        raise AssertionError(f"{func} ran")


@EVERY_WRITER
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, wp.from_torch], ids=["torch", "warp"])
def test_inputs_on_the_device_cause_no_allocation_copy_or_wait(env, case, wrap, device, monkeypatch):
    size = case.size(env)
    names = zip(["env", case.item], size, strict=False)
    masks = {f"{name}_mask": wrap(torch.ones(count, dtype=torch.bool, device=device)) for name, count in names}
    case.write(env, *case.draw(size, device))
    before, data = case.read(env), case.draw(size, device)
    wrapped = list(map(wrap, data))
    with monkeypatch.context() as patch, NoTorchOperations():
        patch.setattr(wp.array, "__init__", lambda *_, **__: pytest.fail("A Warp array was made."))
        case.write(env, *wrapped, **masks)
    case.check(env, before, data, torch.ones(size, dtype=torch.bool))


def test_data_may_come_in_any_container_and_layout(env, device):
    stones = env.scene["stones"]
    forms = [
        lambda data: data.double(),
        lambda data: data.cpu(),
        lambda data: data.cpu().numpy(),
        lambda data: data.tolist(),
        lambda data: data.clone().requires_grad_(),
        lambda data: data.permute(2, 1, 0).contiguous().permute(2, 1, 0),
        lambda data: torch.cat([data, data], -1)[..., 7:],
        lambda data: wp.from_torch(data),
        lambda data: wp.from_torch(data, wp.transform),
        lambda data: wp.from_torch(data.transpose(0, 1).contiguous().transpose(0, 1), wp.transform),
        lambda data: View(data),
    ]
    for form in forms:
        data = poses(WORLDS, 2).to(device)
        stones.write_body_link_pose_to_sim(form(data))
        close(stones.data.body_link_pose_w, data)


def test_a_scalar_goes_to_every_selected_item(env):
    robot = env.scene["robot"]
    for value in (7, 2.5, np.float32(1.5)):
        expected = host(robot.data.joint_stiffness)
        expected[2, [0, 3]] = float(value)
        robot.write_joint_stiffness_to_sim(value, env_ids=[2], joint_ids=[3, 0])
        close(robot.data.joint_stiffness, expected)


def test_data_may_be_a_view_of_the_state_that_is_written(env):
    robot = env.scene["robot"]
    before = host(robot.data.joint_pos), host(robot.data.body_link_pose_w)
    robot.write_joint_position_to_sim(robot.data.joint_pos)
    robot.write_root_link_pose_to_sim(robot.data.root_link_pose_w)
    close(robot.data.joint_pos, before[0])
    close(robot.data.body_link_pose_w, before[1])


def test_data_may_be_passed_by_the_names_in_the_signature(env):
    write = env.scene["robot"].write_joint_state_to_sim
    assert " ".join(inspect.signature(write).parameters) == "position velocity env_ids env_mask joint_ids joint_mask"
    write(velocity=2.0, position=0.1)
    close(env.scene["robot"].data.joint_pos, 0.1)
    close(env.scene["robot"].data.joint_vel, 2.0)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"env_ids": [0], "env_mask": [True] * WORLDS}, ValueError, "not both"),
        ({"env_ids": [True] * WORLDS}, TypeError, "env_mask"),
        ({"env_mask": torch.tensor([0, 1, 1, 0])}, TypeError, "env_ids"),
        ({"env_ids": [0, WORLDS]}, IndexError, "from 0 to 3"),
        ({"joint_ids": [8]}, IndexError, "from 0 to 7"),
        ({"joint_mask": [True]}, ValueError, "1 entries, but there are 8"),
        ({"joint_id": [0]}, TypeError, "Did you mean 'joint_ids'"),
        ({"body_ids": [0]}, TypeError, "body_ids"),
    ],
)
def test_a_wrong_selection_is_refused_before_any_write(env, keywords, error, message):
    before = memory(env)
    with pytest.raises(error, match=message):
        env.scene["robot"].write_joint_position_to_sim(0.5, **keywords)
    assert_same_memory(env, before)


def test_missing_data_is_refused(env):
    with pytest.raises(TypeError, match="velocity"):
        env.scene["robot"].write_joint_state_to_sim(0.0)
    with pytest.raises(TypeError, match="not None"):
        env.scene["robot"].write_joint_state_to_sim(0.0, None)


def test_a_fixed_root_takes_no_pose_or_velocity(env):
    bench = env.scene["bench"]
    with pytest.raises(ValueError, match="'bench' is fixed"):
        bench.write_root_com_pose_to_sim(bench.data.default_root_pose)
    with pytest.raises(ValueError, match="'bench' is fixed"):
        bench.write_root_link_velocity_to_sim(bench.data.default_root_vel)


def test_a_written_quaternion_is_normalised(env):
    env.scene["stone_c"].write_root_pose_to_sim([[0, 0, 1, 0, 0, 3, 4]], env_ids=[1])
    close(env.scene["stone_c"].data.root_quat_w.torch[1], [0, 0, 0.6, 0.8])


def test_a_collection_binds_its_own_objects_in_their_order(env):
    stones, outsider = env.scene["stones"], host(env.scene["stone_c"].data.root_link_pose_w)
    assert stones.body_names == ["stone_b", "stone_a"]
    assert stones.find_bodies("stone_.*") == ([0, 1], ["stone_b", "stone_a"])
    pose = poses(3, 2)
    pose[..., 0] = 10 * torch.arange(3)[:, None] + torch.arange(2)
    stones.write_body_pose_to_sim(pose, env_ids=slice(3))
    assert stones.data.body_pos_w.torch[:3, :, 0].tolist() == [[0, 1], [10, 11], [20, 21]]
    close(env.scene["stone_c"].data.root_link_pose_w, outsider)
