"""What a kernel can read of an asset. Each name means the same as on the asset's `data`.

`_w` is the world frame and `_b` the root link's axes. A pose is position [m] and quaternion (xyzw); a velocity is
linear [m/s], then angular [rad/s]. Nothing is cached, so every result is current, in a graph replay too.
A `body`, `joint`, `tendon` or `site` counts along the asset's names. One that is out of range reads as zero and is
reported.
"""

import warp as wp

from warpenv.assets.arrays import Asset
from warpenv.assets.columns import body_column, coord_column, entry, joint_column, site_column, tendon_column
from warpenv.assets.kinematics import body_motion
from warpenv.core.mistakes import Mistake, report
from warpenv.terrain.grid import NOTHING
from warpenv.terrain.rays import height_under, is_terrain

FOLLOW_WRITES = "#define FOLLOW_WRITES\n#undef WP_NOINLINE\n#define WP_NOINLINE\n"
"""The preamble of kernels whose reads may have to work a body out. That triples CUDA's time to compile them."""


@wp.func(inline=False)
def _followed(asset: Asset, w: int, column: int) -> tuple[wp.transform, wp.spatial_vector]:
    """Without the preamble this is never called, and must not be copied into every read before that is found out."""
    pose, velocity = body_motion(asset, w, column)
    return pose, velocity


@wp.func_native("#ifdef FOLLOW_WRITES\nreturn true;\n#else\nreturn false;\n#endif\n")
def _can_follow() -> bool: ...  # type: ignore[empty-body]


@wp.func
def lags(asset: Asset, w: int, column: int) -> bool:
    """Whether a body has yet to follow the joints. Every read of a body's state asks this."""
    if asset.follows_writes and column >= 0 and asset.scene[0].stale[w]:
        if _can_follow():
            return True
        report(asset.alarm, Mistake.HIDDEN_CALL, 0)
    return False


# The ground


@wp.func
def ground_height(asset: Asset, point: wp.vec3) -> float:
    """At a point's x and y [m]. What lies wholly above the point does not count, and a hole is as the lowest ground."""
    height = height_under(asset.scene[0].ground, point)
    return wp.where(height > 0.5 * NOTHING, height, asset.scene[0].ground.lowest)


@wp.func
def height_above_ground(asset: Asset, point: wp.vec3) -> float:
    """Above the terrain. Without one, it is the point's z."""
    if is_terrain(asset.scene[0].ground):
        return point[2] - ground_height(asset, point)
    return point[2]


@wp.func
def terrain_levels(asset: Asset) -> int:
    return wp.max(asset.scene[0].origins.shape[0], 1)


@wp.func
def terrain_level(asset: Asset, w: int) -> int:
    if not is_terrain(asset.scene[0].ground):
        return 0
    return wp.clamp(asset.scene[0].tile[w, 0], 0, terrain_levels(asset) - 1)


@wp.func
def origin(asset: Asset, w: int) -> wp.vec3:
    """Where the world starts on its tile of the terrain. Without a terrain it is zero."""
    if not is_terrain(asset.scene[0].ground):
        return wp.vec3()
    column = wp.clamp(asset.scene[0].tile[w, 1], 0, asset.scene[0].origins.shape[1] - 1)
    return asset.scene[0].origins[terrain_level(asset, w), column]


# Bodies


@wp.func
def pose_in_column(asset: Asset, w: int, column: int) -> wp.transform:
    """Of a body of any asset, by its column in the scene."""
    if lags(asset, w, column):
        pose, _ = _followed(asset, w, column)
        return pose
    return entry(asset.scene[0].body_q, w, column)


@wp.func
def body_link_pose_w(asset: Asset, w: int, body: int) -> wp.transform:
    return pose_in_column(asset, w, body_column(asset, body))


@wp.func
def body_com_vel_w(asset: Asset, w: int, body: int) -> wp.spatial_vector:
    column = body_column(asset, body)
    if lags(asset, w, column):
        _, velocity = _followed(asset, w, column)
        return velocity
    return entry(asset.scene[0].body_qd, w, column)


@wp.func
def body_mass(asset: Asset, w: int, body: int) -> float:
    return entry(asset.scene[0].body_mass, w, body_column(asset, body))


@wp.func
def body_com_pos_b(asset: Asset, w: int, body: int) -> wp.vec3:
    """The centre of mass in the body's own link frame."""
    return entry(asset.scene[0].body_com, w, body_column(asset, body))


@wp.func
def body_inertia(asset: Asset, w: int, body: int) -> wp.mat33:
    """About the centre of mass, in the link's axes [kg m^2]."""
    return entry(asset.scene[0].body_inertia, w, body_column(asset, body))


@wp.func
def body_inertia_per_kg(asset: Asset, w: int, body: int) -> wp.mat33:
    return entry(asset.scene[0].inertia_per_kg, w, body_column(asset, body))


@wp.func
def body_friction(asset: Asset, w: int, body: int) -> float:
    """The largest friction coefficient among the body's collision shapes."""
    friction = float(0.0)
    column = body_column(asset, body)
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if column >= 0 and asset.scene[0].shape_body[shape] == column and asset.scene[0].shape_collides[shape]:
            friction = wp.max(friction, asset.scene[0].shape_material_mu[w, shape])
    return friction


@wp.func
def body_scale(asset: Asset, w: int, body: int) -> float:
    """The size of the body's collision shapes, as a multiple of the nominal one."""
    column = body_column(asset, body)
    for k in range(asset.scene[0].bounds.shape[0]):
        if column >= 0 and asset.scene[0].bounds[k].body == column and not asset.scene[0].bounds[k].is_plane:
            shape = asset.scene[0].bounds[k].shape
            return asset.scene[0].shape_scale[w, shape][0] / asset.scene[1].shape_scale[0, shape][0]
    return 1.0


@wp.func
def body_com_offset_w(asset: Asset, w: int, body: int) -> wp.vec3:
    """From the link's origin to its centre of mass, in world axes."""
    return wp.transform_vector(body_link_pose_w(asset, w, body), body_com_pos_b(asset, w, body))


@wp.func
def body_com_pose_w(asset: Asset, w: int, body: int) -> wp.transform:
    """The centre of mass, with the link's orientation."""
    link = body_link_pose_w(asset, w, body)
    return wp.transform(link.p + body_com_offset_w(asset, w, body), link.q)


@wp.func
def shifted(velocity: wp.spatial_vector, offset: wp.vec3) -> wp.spatial_vector:
    """The velocity of the same rigid body at a point `offset` further on."""
    spin = wp.spatial_bottom(velocity)
    return wp.spatial_vector(wp.spatial_top(velocity) + wp.cross(spin, offset), spin)


@wp.func
def body_link_vel_w(asset: Asset, w: int, body: int) -> wp.spatial_vector:
    return shifted(body_com_vel_w(asset, w, body), -body_com_offset_w(asset, w, body))


@wp.func
def gravity(asset: Asset, w: int) -> wp.vec3:
    return asset.scene[0].gravity[w]


@wp.func
def body_projected_gravity_b(asset: Asset, w: int, body: int) -> wp.vec3:
    """The direction of gravity in the body's own axes. Without gravity, that of the world's -z."""
    down = gravity(asset, w)
    down = wp.where(wp.length_sq(down) > 0.0, wp.normalize(down), wp.vec3(0.0, 0.0, -1.0))
    return wp.quat_rotate_inv(body_link_pose_w(asset, w, body).q, down)


@wp.func
def default_body_pose(asset: Asset, w: int, body: int) -> wp.transform:
    """Where a reset puts a root or an object. For a free one, that includes the world's `origin`."""
    column = wp.max(body_column(asset, body), 0)
    pose = asset.scene[0].default_body_q[column]
    if is_terrain(asset.scene[0].ground) and asset.scene[0].free_root[column] >= 0:
        return wp.transform(pose.p + origin(asset, w), pose.q)
    return pose


@wp.func
def default_body_vel(asset: Asset, w: int, body: int) -> wp.spatial_vector:
    return asset.scene[0].default_body_qd[wp.max(body_column(asset, body), 0)]


# Sites


@wp.func
def site_body(asset: Asset, site: int) -> int:
    """The body that it is on."""
    column = site_column(asset, site)
    if column < 0:
        return asset.root
    return wp.where(asset.of_term, asset.scene[0].sites[column].number, asset.scene[0].sites[column].column)


@wp.func
def _site_on_body(asset: Asset, site: int) -> wp.transform:
    column = site_column(asset, site)
    if column < 0:
        return wp.transform_identity()
    return asset.scene[0].sites[column].pose


@wp.func
def site_pose_w(asset: Asset, w: int, site: int) -> wp.transform:
    return body_link_pose_w(asset, w, site_body(asset, site)) * _site_on_body(asset, site)


@wp.func
def site_pos_w(asset: Asset, w: int, site: int) -> wp.vec3:
    return site_pose_w(asset, w, site).p


@wp.func
def site_quat_w(asset: Asset, w: int, site: int) -> wp.quat:
    return site_pose_w(asset, w, site).q


@wp.func
def site_vel_w(asset: Asset, w: int, site: int) -> wp.spatial_vector:
    body = site_body(asset, site)
    arm = _site_on_body(asset, site).p - body_com_pos_b(asset, w, body)
    return shifted(body_com_vel_w(asset, w, body), wp.transform_vector(body_link_pose_w(asset, w, body), arm))


@wp.func
def site_lin_vel_b(asset: Asset, w: int, site: int) -> wp.vec3:
    """In the site's own axes, like the next."""
    return wp.quat_rotate_inv(site_quat_w(asset, w, site), wp.spatial_top(site_vel_w(asset, w, site)))


@wp.func
def site_ang_vel_b(asset: Asset, w: int, site: int) -> wp.vec3:
    return wp.quat_rotate_inv(site_quat_w(asset, w, site), wp.spatial_bottom(site_vel_w(asset, w, site)))


# Frames, which are sites or bodies. A site has its own number, and body n has -1 - n.


@wp.func
def frame_body(asset: Asset, frame: int) -> int:
    if frame < 0:
        return -1 - frame
    return site_body(asset, frame)


@wp.func
def frame_pose_w(asset: Asset, w: int, frame: int) -> wp.transform:
    pose = body_link_pose_w(asset, w, frame_body(asset, frame))
    if frame < 0:
        return pose
    return pose * _site_on_body(asset, frame)


@wp.func
def frame_pose_b(asset: Asset, w: int, frame: int) -> wp.transform:
    """In the root's frame."""
    return wp.transform_inverse(body_link_pose_w(asset, w, asset.root)) * frame_pose_w(asset, w, frame)


# The root: an articulation's base, or a collection's first object


@wp.func
def root_link_pose_w(asset: Asset, w: int) -> wp.transform:
    return body_link_pose_w(asset, w, asset.root)


@wp.func
def root_pos_w(asset: Asset, w: int) -> wp.vec3:
    return root_link_pose_w(asset, w).p


@wp.func
def root_height(asset: Asset, w: int) -> float:
    """Above the terrain. Without one, it is the root's z."""
    return height_above_ground(asset, root_pos_w(asset, w))


@wp.func
def root_quat_w(asset: Asset, w: int) -> wp.quat:
    return root_link_pose_w(asset, w).q


@wp.func
def root_com_pose_w(asset: Asset, w: int) -> wp.transform:
    return body_com_pose_w(asset, w, asset.root)


@wp.func
def root_com_vel_w(asset: Asset, w: int) -> wp.spatial_vector:
    return body_com_vel_w(asset, w, asset.root)


@wp.func
def root_link_vel_w(asset: Asset, w: int) -> wp.spatial_vector:
    return body_link_vel_w(asset, w, asset.root)


@wp.func
def root_lin_vel_w(asset: Asset, w: int) -> wp.vec3:
    """Of the centre of mass."""
    return wp.spatial_top(root_com_vel_w(asset, w))


@wp.func
def root_ang_vel_w(asset: Asset, w: int) -> wp.vec3:
    return wp.spatial_bottom(root_com_vel_w(asset, w))


@wp.func
def root_lin_vel_b(asset: Asset, w: int) -> wp.vec3:
    """Of the centre of mass."""
    return wp.quat_rotate_inv(root_quat_w(asset, w), root_lin_vel_w(asset, w))


@wp.func
def root_link_lin_vel_b(asset: Asset, w: int) -> wp.vec3:
    return wp.quat_rotate_inv(root_quat_w(asset, w), wp.spatial_top(root_link_vel_w(asset, w)))


@wp.func
def root_ang_vel_b(asset: Asset, w: int) -> wp.vec3:
    return wp.quat_rotate_inv(root_quat_w(asset, w), root_ang_vel_w(asset, w))


@wp.func
def projected_gravity_b(asset: Asset, w: int) -> wp.vec3:
    return body_projected_gravity_b(asset, w, asset.root)


@wp.func
def heading_w(asset: Asset, w: int) -> float:
    """The yaw of the root's x axis [rad]."""
    forward = wp.quat_rotate(root_quat_w(asset, w), wp.vec3(1.0, 0.0, 0.0))
    return wp.atan2(forward[1], forward[0])


@wp.func
def default_root_pose(asset: Asset, w: int) -> wp.transform:
    return default_body_pose(asset, w, asset.root)


@wp.func
def default_root_vel(asset: Asset, w: int) -> wp.spatial_vector:
    return default_body_vel(asset, w, asset.root)


# Joints: rad, rad/s and N m for a hinge; m, m/s and N for a slide


@wp.func
def joint_pos(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].joint_q, w, coord_column(asset, joint))


@wp.func
def joint_vel(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].joint_qd, w, joint_column(asset, joint))


@wp.func
def joint_acc(asset: Asset, w: int, joint: int) -> float:
    """Over the last physics step; zero after a reset or a velocity write."""
    return (
        joint_vel(asset, w, joint) - entry(asset.scene[0].previous_qd, w, joint_column(asset, joint))
    ) / asset.scene[0].dt


@wp.func
def default_joint_pos(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].default_q, w, coord_column(asset, joint))


@wp.func
def default_joint_vel(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].default_qd, w, joint_column(asset, joint))


@wp.func
def joint_pos_target(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].command, w, joint_column(asset, joint))[0]


@wp.func
def joint_pos_limits(asset: Asset, w: int, joint: int) -> wp.vec2:
    column = joint_column(asset, joint)
    lower = entry(asset.scene[0].joint_limit_lower, w, column)
    return wp.vec2(lower, entry(asset.scene[0].joint_limit_upper, w, column))


@wp.func
def soft_joint_pos_limits(asset: Asset, w: int, joint: int) -> wp.vec2:
    """The limits, drawn in towards their middle by `soft_joint_pos_limit_factor`."""
    limits = joint_pos_limits(asset, w, joint)
    factor = asset.scene[0].motors[wp.max(joint_column(asset, joint), 0)].soft_limit_factor
    margin = 0.5 * (limits[1] - limits[0]) * (1.0 - factor)
    return wp.vec2(limits[0] + margin, limits[1] - margin)


@wp.func
def joint_vel_limits(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].joint_velocity_limit, w, joint_column(asset, joint))


@wp.func
def joint_effort_limits(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].joint_effort_limit, w, joint_column(asset, joint))


@wp.func
def joint_stiffness(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].stiffness, w, joint_column(asset, joint))


@wp.func
def joint_damping(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].damping, w, joint_column(asset, joint))


@wp.func
def joint_armature(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].joint_armature, w, joint_column(asset, joint))


@wp.func
def joint_friction_coeff(asset: Asset, w: int, joint: int) -> float:
    """The effort that dry friction can hold."""
    return entry(asset.scene[0].joint_friction, w, joint_column(asset, joint))


@wp.func
def computed_effort(asset: Asset, w: int, joint: int) -> float:
    """What the actuator was asked for at the start of the last physics step, before its limits."""
    return entry(asset.scene[0].computed_effort, w, joint_column(asset, joint))


@wp.func
def applied_effort(asset: Asset, w: int, joint: int) -> float:
    return entry(asset.scene[0].applied_effort, w, joint_column(asset, joint))


# Fixed tendons


@wp.func
def fixed_tendon_length(asset: Asset, w: int, tendon: int) -> float:
    length = float(0.0)
    column = tendon_column(asset, tendon)
    if column >= 0:
        for dof in range(asset.scene[0].coord.shape[0]):
            position = asset.scene[0].joint_q[w, asset.scene[0].coord[dof]] + asset.scene[0].ref[dof]
            length += asset.scene[0].tendon_coefficients[column, dof] * position
    return length


@wp.func
def fixed_tendon_velocity(asset: Asset, w: int, tendon: int) -> float:
    velocity = float(0.0)
    column = tendon_column(asset, tendon)
    if column >= 0:
        for dof in range(asset.scene[0].coord.shape[0]):
            velocity += asset.scene[0].tendon_coefficients[column, dof] * asset.scene[0].joint_qd[w, dof]
    return velocity


@wp.func
def fixed_tendon_stiffness(asset: Asset, w: int, tendon: int) -> float:
    return entry(asset.scene[0].tendon_stiffness, w, tendon_column(asset, tendon))


@wp.func
def fixed_tendon_damping(asset: Asset, w: int, tendon: int) -> float:
    return entry(asset.scene[0].tendon_damping, w, tendon_column(asset, tendon))


@wp.func
def fixed_tendon_pos_limits(asset: Asset, w: int, tendon: int) -> wp.vec2:
    return entry(asset.scene[0].tendon_range, w, tendon_column(asset, tendon))


@wp.func
def fixed_tendon_pos_target(asset: Asset, w: int, tendon: int) -> float:
    """Zero for a tendon without a position actuator."""
    column = tendon_column(asset, tendon)
    if column < 0:
        return 0.0
    return entry(asset.scene[0].ctrl, w, asset.scene[0].tendon_ctrl[column])


@wp.func
def fixed_tendon_rest_length(asset: Asset, w: int, tendon: int) -> float:
    """The middle of the lengths at which the spring is slack."""
    slack = entry(asset.scene[0].tendon_springlength, w, tendon_column(asset, tendon))
    return 0.5 * (slack[0] + slack[1])
