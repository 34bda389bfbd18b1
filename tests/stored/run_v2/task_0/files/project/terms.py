import warp as wp


@wp.func
def pay(w: int, table: wp.array[float]) -> float:
    return table[500]
