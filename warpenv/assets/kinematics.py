"""Forward kinematics of one world, as a function, so that a write or a reset needs no second launch."""

import newton
import warp as wp

from warpenv.assets import reads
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
        slide = _vec3(qd, w, link.dof) - wp.cross(
            spin, wp.quat_rotate(turn, reads.body_com_pos_b(asset, w, link.child))
        )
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
def refresh_bodies(asset: Asset, w: int) -> None:
    """If the world is stale, bring every body's pose and velocity in line with the joints."""
    if not asset.scene[0].stale[w]:
        return
    asset.scene[0].stale[w] = False
    for index in range(asset.scene[0].links.shape[0]):
        link = asset.scene[0].links[index]
        motion, slide, spin = _joint_motion(asset, w, link)
        parent = wp.transform_identity()
        carried = wp.spatial_vector()
        if link.parent >= 0:
            parent = reads.body_link_pose_w(asset, w, link.parent)
            carried = reads.body_link_vel_w(asset, w, link.parent)
        base = parent * link.in_parent
        anchor = base * motion
        pose = anchor * link.from_joint
        com = wp.transform_point(pose, reads.body_com_pos_b(asset, w, link.child))
        own = wp.spatial_vector(wp.transform_vector(base, slide), wp.transform_vector(base, spin))
        asset.scene[0].body_q[w, link.child] = pose
        asset.scene[0].body_qd[w, link.child] = reads.shifted(carried, com - parent.p) + reads.shifted(
            own, com - anchor.p
        )
