import numpy as np
import pytest
import torch
import warp as wp
from asset_scenes import capture, id_forms, mask_forms

from warpenv.core import resolve_1d_mask, resolve_ids

SIZE = 6
RESOLVERS = pytest.mark.parametrize("resolve", [resolve_1d_mask, resolve_ids])


def assert_selects(selection, ids, device):
    mask, found = resolve_1d_mask(selection, SIZE, device), resolve_ids(selection, SIZE, device)
    assert mask.torch.dtype == torch.bool
    assert mask.torch.device == found.torch.device == torch.device(device)
    assert mask.torch.tolist() == mask.warp.numpy().tolist() == [index in ids for index in range(SIZE)]
    assert found.torch.tolist() == found.warp.numpy().tolist() == ids


@pytest.mark.parametrize("ids", [[4, 0, 5], [2], [3, 3, 1], [5, 4, 3, 2, 1, 0], []], ids=str)
def test_ids_keep_their_order_in_every_form(ids, device):
    for selection in id_forms(ids, device).values():
        assert_selects(selection, ids, device)


@pytest.mark.parametrize("ids", [[0, 4, 5], list(range(SIZE)), []], ids=str)
def test_masks_select_the_same_in_every_form(ids, device):
    for selection in mask_forms(ids, SIZE, device).values():
        assert_selects(selection, ids, device)


def test_slices_select_as_they_do_in_a_list(device):
    ends = [None, -9, -2, 0, 3, 9]
    for span in (slice(start, stop, step) for start in ends for stop in ends for step in (None, 2, -1, -4)):
        assert_selects(span, list(range(SIZE))[span], device)


def test_none_is_all_and_a_range_is_ids(device):
    assert_selects(None, list(range(SIZE)), device)
    assert_selects(range(5, 0, -2), [5, 3, 1], device)


def test_an_empty_selection_needs_no_dtype(device):
    for selection in (torch.tensor([], device=device), np.array([])):
        assert_selects(selection, [], device)


@RESOLVERS
def test_a_wrong_dtype_is_a_type_error(resolve, device):
    flags = [0, 1, 1, 0, 0, 0]
    tensors = [torch.tensor(flags, dtype=dtype, device=device) for dtype in (torch.float32, torch.uint8)]
    arrays = [wp.array(flags, dtype=dtype, device=device) for dtype in (wp.float32, wp.int8)]
    for selection in [*tensors, *arrays, np.int8(flags), np.float64(flags), [1.0], ["hip"], "hip", {1, 2}]:
        with pytest.raises(TypeError, match=r"bool \(a mask\) or int32 or int64"):
            resolve(selection, SIZE, device)


@RESOLVERS
@pytest.mark.parametrize("wrong", [SIZE, -1, 2**32])
def test_a_host_id_out_of_range_raises(resolve, wrong, device):
    ids = [0, wrong]
    for selection in (ids, np.array(ids), torch.tensor(ids), wp.array(ids, dtype=wp.int64, device="cpu")):
        with pytest.raises(IndexError, match="from 0 to 5"):
            resolve(selection, SIZE, device)


@RESOLVERS
def test_a_wrong_shape_raises(resolve, device):
    with pytest.raises(ValueError, match="5 entries, but there are 6"):
        resolve(torch.ones(5, dtype=torch.bool, device=device), SIZE, device)
    for selection in (3, [[0], [1]], torch.ones(SIZE, 1, dtype=torch.bool, device=device)):
        with pytest.raises(ValueError, match="one dimension"):
            resolve(selection, SIZE, device)


def test_two_results_share_no_memory(device):
    for first, second in [([1], [2]), (None, None), (slice(None), slice(2)), ([], [3])]:
        one = resolve_1d_mask(first, SIZE, device).torch
        kept = one.tolist()
        resolve_1d_mask(second, SIZE, device).torch.logical_not_()
        assert one.tolist() == kept


def test_what_is_on_the_device_passes_through(device):
    mask, ids = mask_forms([1], SIZE, device), id_forms([1], device)
    for name in {device, torch.device(device).type}:
        assert resolve_1d_mask(mask["torch"], SIZE, name).torch is mask["torch"]
        assert resolve_1d_mask(mask["warp"], SIZE, name).warp is mask["warp"]
        assert resolve_ids(ids["torch int32"], SIZE, name).torch is ids["torch int32"]


@pytest.mark.cuda
def test_a_device_id_out_of_range_selects_nothing(device):
    ids = torch.tensor([-1, 2, SIZE, 2**32 + 1], device=device)
    assert resolve_1d_mask(ids, SIZE, device).torch.nonzero().flatten().tolist() == [2]
    with pytest.raises(IndexError):
        resolve_ids(ids, SIZE, "cpu")


@pytest.mark.cuda
def test_a_graph_follows_the_selections_that_are_on_the_device(device):
    mask, ids = torch.zeros(SIZE, dtype=torch.bool, device=device), torch.tensor([0, 1], device=device)
    selections = [None, slice(None), slice(None, None, -2), mask, wp.from_torch(mask), ids]
    replay, results = capture(lambda: torch.stack([resolve_1d_mask(one, SIZE, device).torch for one in selections]))
    mask[2] = True
    ids += 3
    replay()
    chosen = [row.nonzero().flatten().tolist() for row in results]
    assert chosen == [list(range(SIZE)), list(range(SIZE)), [1, 3, 5], [2], [2], [3, 4]]


@pytest.mark.cuda
def test_what_a_graph_cannot_hold_says_what_to_pass(device):
    mask = torch.ones(SIZE, dtype=torch.bool, device=device)

    def work():
        mask.logical_not_()
        for selection in ([1], np.array([1]), torch.ones(SIZE, dtype=torch.bool)):
            with pytest.raises(RuntimeError, match="Pass None, a slice, or a mask or ids on cuda"):
                resolve_1d_mask(selection, SIZE, device)
        with pytest.raises(RuntimeError, match="Pass the mask itself"):
            resolve_ids(mask, SIZE, device)

    capture(work)
