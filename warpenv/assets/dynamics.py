"""Jacobians, the mass matrix and gravity's efforts, from the bodies' present poses.

A column of a Jacobian is the velocity, linear and then angular, that one DOF gives a point at a rate of 1. A `joint`
counts along the asset's `joint_names`. A `dof` is one of the scene's columns, which is how `asset.data` calls these.
"""

import newton
import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset, Link
from warpenv.assets.columns import body_column, joint_column


@wp.func
def link_of_dof(asset: Asset, dof: int) -> Link:
    return asset.scene[0].links[asset.scene[0].link_of_dof[dof]]


@wp.func
def carries(link: Link, column: int) -> bool:
    return link.child <= column and column < link.end


@wp.func
def twist(asset: Asset, w: int, dof: int, point: wp.vec3) -> wp.spatial_vector:
    """What the DOF does to a point of the bodies that it carries. The point and the result are in world axes."""
    link = link_of_dof(asset, dof)
    pose, k = reads.pose_in_column(asset, w, link.child), dof - link.dof
    axis = asset.scene[0].axis[dof]
    anchor = wp.transform_point(pose, asset.scene[0].body_com[w, link.child])
    if link.kind != newton.JointType.FREE:
        joint, q = pose * wp.transform_inverse(link.from_joint), asset.scene[0].joint_q
        turn, at = wp.quat(joint.q), link.coord
        if link.kind == newton.JointType.BALL:
            turn *= wp.quat_inverse(wp.quat(q[w, at], q[w, at + 1], q[w, at + 2], q[w, at + 3]))
        else:  # An axis does not turn with the hinges that come after it.
            for later in range(link.slides + link.hinges - 1, wp.max(k, link.slides - 1), -1):
                turn *= wp.quat_from_axis_angle(asset.scene[0].axis[link.dof + later], -q[w, at + later])
        anchor, axis = wp.vec3(joint.p), wp.quat_rotate(turn, axis)
    if k < link.slides:
        return wp.spatial_vector(axis, wp.vec3())
    return wp.spatial_vector(wp.cross(axis, point - anchor), axis)


@wp.func
def momentum(asset: Asset, w: int, dof: int, point: wp.vec3) -> wp.spatial_vector:
    """Linear, and angular about `point`, of all that the DOF moves at a rate of 1."""
    link, motion = link_of_dof(asset, dof), twist(asset, w, dof, point)
    spin, total = wp.spatial_bottom(motion), wp.spatial_vector()
    for body in range(link.child, link.end):
        pose = reads.pose_in_column(asset, w, body)
        arm = wp.transform_point(pose, asset.scene[0].body_com[w, body]) - point
        linear = asset.scene[0].body_mass[w, body] * wp.spatial_top(reads.shifted(motion, arm))
        own = wp.quat_rotate(pose.q, asset.scene[0].body_inertia[w, body] * wp.quat_rotate_inv(pose.q, spin))
        total += wp.spatial_vector(linear, own + wp.cross(arm, linear))
    return total


@wp.func
def weight(asset: Asset, w: int, dof: int) -> wp.vec2:
    """The effort that holds up all that the DOF carries, and the part of it that the file's `gravcomp` gives."""
    link = link_of_dof(asset, dof)
    point = reads.pose_in_column(asset, w, link.child).p
    motion, effort = twist(asset, w, dof, point), wp.vec2()
    for body in range(link.child, link.end):
        arm = wp.transform_point(reads.pose_in_column(asset, w, body), asset.scene[0].body_com[w, body]) - point
        fall = wp.dot(reads.gravity(asset, w), wp.spatial_top(reads.shifted(motion, arm)))
        effort -= fall * asset.scene[0].body_mass[w, body] * wp.vec2(1.0, asset.scene[0].gravcomp[body])
    return effort


@wp.func
def turned_into(axes: wp.quat, vector: wp.spatial_vector) -> wp.spatial_vector:
    """From the world's axes to others."""
    top, bottom = wp.spatial_top(vector), wp.spatial_bottom(vector)
    return wp.spatial_vector(wp.quat_rotate_inv(axes, top), wp.quat_rotate_inv(axes, bottom))


@wp.func
def _column(asset: Asset, w: int, body: int, point: wp.vec3, dof: int) -> wp.spatial_vector:
    if dof < 0 or not carries(link_of_dof(asset, wp.max(dof, 0)), body_column(asset, body)):
        return wp.spatial_vector()
    return twist(asset, w, dof, point)


# For terms


@wp.func
def point_jacobian_w(asset: Asset, w: int, body: int, point: wp.vec3, joint: int) -> wp.spatial_vector:
    """At a point that is fixed on `body`, and is now at `point` in the world."""
    return _column(asset, w, body, point, joint_column(asset, joint))


@wp.func
def frame_jacobian_w(asset: Asset, w: int, frame: int, joint: int) -> wp.spatial_vector:
    return point_jacobian_w(asset, w, reads.frame_body(asset, frame), reads.frame_pose_w(asset, w, frame).p, joint)


@wp.func
def frame_jacobian_b(asset: Asset, w: int, frame: int, joint: int) -> wp.spatial_vector:
    return turned_into(reads.root_quat_w(asset, w), frame_jacobian_w(asset, w, frame, joint))


@wp.func
def root_jacobian_w(asset: Asset, w: int, point: wp.vec3) -> wp.spatial_matrix:
    """The six columns of a floating root: this times `root_com_vel_w` is the root's share of the point's velocity."""
    columns, arm = wp.identity(6, dtype=float), wp.skew(reads.root_com_pose_w(asset, w).p - point)
    for row in range(3):
        for k in range(3):
            columns[row, 3 + k] = arm[row, k]
    return columns


@wp.func
def gravity_effort(asset: Asset, w: int, joint: int) -> float:
    """The effort that holds the joint against gravity, beyond what the file compensates by itself."""
    dof = joint_column(asset, joint)
    if dof < 0:
        return 0.0
    effort = weight(asset, w, dof)
    return effort[0] - effort[1]


# For `asset.data`


@wp.func
def body_link_jacobian_w(asset: Asset, w: int, body: int, dof: int) -> wp.spatial_vector:
    return _column(asset, w, body, reads.body_link_pose_w(asset, w, body).p, dof)


@wp.func
def body_com_jacobian_w(asset: Asset, w: int, body: int, dof: int) -> wp.spatial_vector:
    return _column(asset, w, body, reads.body_com_pose_w(asset, w, body).p, dof)


@wp.func
def site_jacobian_w(asset: Asset, w: int, site: int, dof: int) -> wp.spatial_vector:
    return _column(asset, w, reads.site_body(asset, site), reads.site_pos_w(asset, w, site), dof)


@wp.func
def body_link_jacobian_b(asset: Asset, w: int, body: int, dof: int) -> wp.spatial_vector:
    return turned_into(reads.root_quat_w(asset, w), body_link_jacobian_w(asset, w, body, dof))


@wp.func
def site_jacobian_b(asset: Asset, w: int, site: int, dof: int) -> wp.spatial_vector:
    return turned_into(reads.root_quat_w(asset, w), site_jacobian_w(asset, w, site, dof))


@wp.func
def gravity_compensation_forces(asset: Asset, w: int, dof: int) -> float:
    return gravity_effort(asset, w, dof)


@wp.func
def mass_matrix(asset: Asset, w: int, dof: int, other_dof: int) -> float:
    upper, lower = wp.min(dof, other_dof), wp.max(dof, other_dof)
    link, entry = link_of_dof(asset, lower), float(0.0)
    point, armature = reads.pose_in_column(asset, w, link.child).p, asset.scene[0].joint_armature[w, lower]
    if carries(link_of_dof(asset, upper), link.child):
        entry = wp.dot(twist(asset, w, upper, point), momentum(asset, w, lower, point))
    if link.kind == newton.JointType.FREE and upper >= link.dof:  # Its armature moves with the link's origin.
        entry += armature * wp.dot(twist(asset, w, upper, point), twist(asset, w, lower, point))
    elif upper == lower:
        entry += armature
    for tendon in range(asset.scene[0].tendon_armature.shape[0]):
        shares = asset.scene[0].tendon_coefficients[tendon, upper] * asset.scene[0].tendon_coefficients[tendon, lower]
        entry += shares * asset.scene[0].tendon_armature[tendon]
    return entry
