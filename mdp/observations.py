"""Observation terms. Units and frames are those of `warpenv.assets.reads`; "base" quantities are in the root's axes."""

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.managers.commands import Command
from warpenv.managers.context import Env
from warpenv.managers.term import hooks
from warpenv.mdp.checks import limited_joints
from warpenv.sensors import Images, Imu, JointWrenches, camera, imu, joint_wrench


@wp.func
def base_pos_z(w: int, asset: Asset) -> float:
    """Above the terrain, if there is one."""
    return reads.root_height(asset, w)


@wp.func
def base_lin_vel(w: int, asset: Asset) -> wp.vec3:
    return reads.root_lin_vel_b(asset, w)


@wp.func
def base_ang_vel(w: int, asset: Asset) -> wp.vec3:
    return reads.root_ang_vel_b(asset, w)


@wp.func
def projected_gravity(w: int, asset: Asset) -> wp.vec3:
    return reads.projected_gravity_b(asset, w)


@wp.func
def root_pos_w(w: int, asset: Asset) -> wp.vec3:
    return reads.root_pos_w(asset, w)


@wp.func
def root_quat_w(w: int, asset: Asset, make_quat_unique: bool = False) -> wp.quat:
    """With `make_quat_unique`, the sign is chosen so that w is not negative."""
    turn = reads.root_quat_w(asset, w)
    return turn * wp.where(make_quat_unique and turn[3] < 0.0, -1.0, 1.0)


@wp.func
def root_lin_vel_w(w: int, asset: Asset) -> wp.vec3:
    return reads.root_lin_vel_w(asset, w)


@wp.func
def root_ang_vel_w(w: int, asset: Asset) -> wp.vec3:
    return reads.root_ang_vel_w(asset, w)


@wp.func
def body_pose_w(w: int, asset: Asset, body: int) -> wp.transform:
    return reads.body_link_pose_w(asset, w, body)


@wp.func
def body_projected_gravity_b(w: int, asset: Asset, body: int) -> wp.vec3:
    return reads.body_projected_gravity_b(asset, w, body)


@wp.func
def site_pose_w(w: int, asset: Asset, site: int) -> wp.transform:
    return reads.site_pose_w(asset, w, site)


@wp.func
def site_pose_in_site(w: int, asset: Asset, viewer: Asset, site: int, viewer_site: int) -> wp.transform:
    """As seen from a site of the same or another asset."""
    return wp.transform_inverse(reads.site_pose_w(viewer, w, viewer_site)) * reads.site_pose_w(asset, w, site)


@wp.func
def site_lin_vel(w: int, asset: Asset, site: int) -> wp.vec3:
    """In the site's own axes, like the next."""
    return reads.site_lin_vel_b(asset, w, site)


@wp.func
def site_ang_vel(w: int, asset: Asset, site: int) -> wp.vec3:
    return reads.site_ang_vel_b(asset, w, site)


@wp.func
def joint_pos(w: int, asset: Asset, joint: int) -> float:
    return reads.joint_pos(asset, w, joint)


@wp.func
def joint_pos_rel(w: int, asset: Asset, joint: int) -> float:
    return reads.joint_pos(asset, w, joint) - reads.default_joint_pos(asset, w, joint)


@hooks(check=limited_joints)
@wp.func
def joint_pos_limit_normalized(w: int, asset: Asset, joint: int) -> float:
    """-1 at the lower soft limit and 1 at the upper one."""
    limits = reads.soft_joint_pos_limits(asset, w, joint)
    return (2.0 * reads.joint_pos(asset, w, joint) - (limits[0] + limits[1])) / (limits[1] - limits[0])


@wp.func
def joint_vel(w: int, asset: Asset, joint: int) -> float:
    return reads.joint_vel(asset, w, joint)


@wp.func
def joint_vel_rel(w: int, asset: Asset, joint: int) -> float:
    return reads.joint_vel(asset, w, joint) - reads.default_joint_vel(asset, w, joint)


@wp.func
def joint_effort(w: int, asset: Asset, joint: int) -> float:
    return reads.applied_effort(asset, w, joint)


@wp.func
def fixed_tendon_length(w: int, asset: Asset, tendon: int) -> float:
    return reads.fixed_tendon_length(asset, w, tendon)


@wp.func
def body_incoming_wrench(w: int, sensor: JointWrenches, body: int) -> wp.spatial_vector:
    return joint_wrench.incoming_wrench(sensor, w, body)


@wp.func
def imu_ang_vel(w: int, sensor: Imu, body: int) -> wp.vec3:
    return imu.ang_vel_b(sensor, w, body)


@wp.func
def imu_lin_acc(w: int, sensor: Imu, body: int) -> wp.vec3:
    return imu.lin_acc_b(sensor, w, body)


@wp.func
def pva_orientation(w: int, sensor: Imu, body: int) -> wp.quat:
    """The IMU's true orientation in the world."""
    return imu.orientation_w(sensor, w, body)


@wp.func
def pva_projected_gravity(w: int, sensor: Imu, body: int) -> wp.vec3:
    return wp.quat_rotate_inv(sensor.mount.q, reads.body_projected_gravity_b(sensor.asset, w, body))


@wp.func
def image_rgb(w: int, sensor: Images, pixel: int) -> wp.vec3:
    """From 0 to 1."""
    return camera.rgb(sensor, w, pixel)


@wp.func
def image_mask(w: int, sensor: Images, pixel: int, segments: wp.array[bool]) -> float:
    """1 where the camera sees one of the `segments`, given as in `segments=["cube", "robot/.*_finger"]`, else 0."""
    return float(segments[camera.segmentation(sensor, w, pixel)])


@wp.func
def image_depth(w: int, sensor: Images, pixel: int) -> float:
    """Distance along the view axis [m]. A miss, either infinity and NaN all read as the camera's `far`."""
    depth = camera.depth(sensor, w, pixel)
    return wp.where(wp.isfinite(depth), depth, sensor.far)


@wp.func
def last_action(w: int, env: Env, action: int) -> float:
    """The policy's own output, before any term's scale. `actions="arm/.*"` selects those of one term."""
    return env.action[w, action]


@wp.func
def generated_commands(w: int, command: Command, component: int) -> float:
    return command.value[w, component]


@wp.func
def current_time_s(w: int, env: Env) -> float:
    return float(env.episode_length[w]) * env.step_dt


@wp.func
def remaining_time_s(w: int, env: Env) -> float:
    return float(env.max_episode_length - env.episode_length[w]) * env.step_dt
