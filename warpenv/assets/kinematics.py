"""Forward kinematics as a function, so that a write or a reset needs no second launch.

No body needs another's result, so all bodies of a world are computed side by side.
"""

import newton
import warp as wp

from warpenv.assets.arrays import Asset, Link


@wp.func
def _vec3(array: wp.array2d[float], w: int, at: int) -> wp.vec3:
    return wp.vec3(array[w, at], array[w, at + 1], array[w, at + 2])


@wp.func
def _joint_motion(asset: Asset, w: int, link: Link) -> tuple[wp.transform, wp.vec3, wp.vec3]:
    """Pose, linear and angular velocity of a joint's child side, in the frame of its parent side."""
    q = asset.scene[0].joint_q
    qd = asset.scene[0].joint_qd
    offset = wp.vec3()
    turn = wp.quat_identity()
    slide = wp.vec3()
    spin = wp.vec3()
    if link.kind == newton.JointType.FREE:
        offset = _vec3(q, w, link.coord)
        turn = wp.quat(_vec3(q, w, link.coord + 3), q[w, link.coord + 6])
        spin = _vec3(qd, w, link.dof + 3)
        slide = _vec3(qd, w, link.dof) - wp.cross(spin, wp.quat_rotate(turn, asset.scene[0].body_com[w, link.child]))
    elif link.kind == newton.JointType.BALL:
        turn = wp.quat(_vec3(q, w, link.coord), q[w, link.coord + 3])
        spin = _vec3(qd, w, link.dof)
    else:
        for k in range(link.slides + link.hinges):
            axis = asset.scene[0].axis[link.dof + k]
            if k < link.slides:
                offset += axis * q[w, link.coord + k]
                slide += axis * qd[w, link.dof + k]
            else:
                spin += wp.quat_rotate(turn, axis) * qd[w, link.dof + k]
                turn = turn * wp.quat_from_axis_angle(axis, q[w, link.coord + k])
    return wp.transform(offset, turn), slide, spin


@wp.func
def body_motion(asset: Asset, w: int, column: int) -> tuple[wp.transform, wp.spatial_vector]:
    """The link pose and COM velocity that the joints give a body, by walking up from it to the world."""
    com = asset.scene[0].body_com[w, column]
    pose = wp.transform_identity()
    linear = wp.vec3()
    angular = wp.vec3()
    ancestor = int(column)
    while ancestor >= 0:
        link = asset.scene[0].links[asset.scene[0].link_of_body[ancestor]]
        if asset.scene[0].joint_X_p.shape[1] > 0 and link.is_mocap:
            link.in_parent = asset.scene[0].joint_X_p[w, asset.scene[0].link_of_body[ancestor]]
        motion, slide, spin = _joint_motion(asset, w, link)
        pose = link.from_joint * pose
        arm = wp.quat_rotate(motion.q, wp.transform_point(pose, com))
        turn = motion.q * link.from_joint.q
        linear = wp.quat_rotate(link.in_parent.q, wp.quat_rotate(turn, linear) + slide + wp.cross(spin, arm))
        angular = wp.quat_rotate(link.in_parent.q, wp.quat_rotate(turn, angular) + spin)
        pose = link.in_parent * (motion * pose)
        ancestor = link.parent
    return pose, wp.spatial_vector(linear, angular)


@wp.func
def refresh_body(asset: Asset, w: int, body: int) -> None:
    """Bring a body's pose and velocity in line with the joints."""
    pose, velocity = body_motion(asset, w, body)
    asset.scene[0].body_q[w, body] = pose
    asset.scene[0].body_qd[w, body] = velocity


@wp.func
def refresh_after_write(asset: Asset, w: int, body: int) -> None:
    refresh_body(asset, w, body)
    asset.scene[0].stale[w] = False
