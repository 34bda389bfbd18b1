"""Connect and weld equalities. Each is a patch that is always active, and so has no contacts."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.kinematics import frame_of
from warpenv.physics.stepping.fused.records.scratch import Frame, Patch, put
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.softness import respond, stiffness_of
from warpenv.physics.stepping.fused.spatial import (
    Articulated,
    add_cross,
    inertia_from,
    motion_at,
    pack,
    rotate,
)


@wp.func
def _carried(frame: Frame, local: wp.transform) -> Frame:
    """The frame at `local` on a link. Its position is left as the arm from the link's origin."""
    arm = rotate(frame.rotation, local.p)
    spin = frame.velocity.angular
    drift = motion_at(frame.drift, arm)
    drift.linear = add_cross(drift.linear, spin, wp.cross(spin, arm))
    return Frame(arm, frame.rotation * local.q, motion_at(frame.velocity, arm), drift)


@wp.func
def _sandwich(a: wp.quat, middle: wp.quat, b: wp.quat) -> wp.vec3:
    product = wp.quat_inverse(a) * middle * b
    return wp.vec3(product[0], product[1], product[2])


@wp.func(inline=True)
def _tie_patch(w: World, k: int) -> Patch:
    """The error is the second frame's position less the first's, and the vector part of the turn between them."""
    info = w.tie_info[k]
    tie = w.ties[k]
    patch = Patch()
    links = wp.vec2i(-1, w.body_info[info.bodies[1]].link)
    weights = w.body_weights[info.bodies[1]]
    if info.bodies[0] >= 0:
        links[0] = w.body_info[info.bodies[0]].link
        weights += w.body_weights[info.bodies[0]]
    first = frame_of(w, links[0])
    second = w.frames[links[1]]
    a, b = _carried(first, tie.first), _carried(second, tie.second)
    error = (second.position - first.position) + (b.position - a.position)
    twist = tie.torque_scale * _sandwich(a.rotation, wp.quat_identity(), b.rotation)
    response = respond(tie.softness, wp.sqrt(wp.length_sq(error) + wp.length_sq(twist)), 1.0, w.dt)
    response.mass = wp.where(tie.enabled != 0, response.mass, 0.0)

    block, linear = Articulated(), stiffness_of(response, weights[0])
    velocity, drift = b.velocity.linear - a.velocity.linear, b.drift.linear - a.drift.linear
    block.linear = pack(wp.diag(wp.vec3(linear)))
    block.bias.linear = linear * (response.damping * velocity + response.spring * error + drift)
    if info.welds != 0:
        half, jacobian = 0.5 * tie.torque_scale, wp.mat33()
        for axis in range(3):
            turn = wp.quat(float(axis == 0), float(axis == 1), float(axis == 2), 0.0)
            jacobian[axis] = half * _sandwich(a.rotation, turn, b.rotation)
        spin = b.velocity.angular - a.velocity.angular
        change = wp.quat(b.drift.angular - a.drift.angular, 0.0)
        change += 0.5 * wp.quat(spin, 0.0) * wp.quat(b.velocity.angular, 0.0)
        change -= 0.5 * wp.quat(a.velocity.angular, 0.0) * wp.quat(spin, 0.0)
        turning = half * _sandwich(a.rotation, change, b.rotation)
        angular = stiffness_of(response, weights[1])
        block.angular = pack(jacobian * wp.transpose(jacobian) * angular)
        block.bias.angular = (
            jacobian * (response.damping * (spin * jacobian) + response.spring * twist + turning) * angular
        )

    point = wp.where(links[0] < 0, b.position, wp.vec3())
    patch.stiffness = inertia_from(block, point)
    patch.first_arm = a.position - point
    patch.second_arm = b.position - point
    patch.links = wp.vec2s(links)
    patch.bodies = wp.vec2s(info.bodies)
    return patch


@wp.func(inline=True)
def build_ties(w: World) -> None:
    """From `frames` to the first `patches`."""
    for k in range(w.lane, w.tie_count, w.lanes):
        put(w.patches, k, _tie_patch(w, k))
