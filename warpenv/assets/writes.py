"""What a kernel can write to an asset. The assets' writer methods run these same functions.

A write to the state marks the world stale. Its bodies follow before anything else reads them. A term's write to an
element that does not exist, or cannot take it, changes nothing and is reported.
"""

import newton
import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset
from warpenv.assets.columns import body_column, coord_column, joint_column, put, tendon_column
from warpenv.core.mistakes import Mistake, report
from warpenv.terrain.rays import is_terrain


@wp.func
def mark_stale(asset: Asset, w: int) -> None:
    """Every write that moves a body goes through here, which is how a term is known to need bodies refreshed."""
    if asset.of_term and not asset.follows_writes:
        report(asset.alarm, Mistake.HIDDEN_CALL, 0)
    asset.scene[0].stale[w] = True


@wp.func
def _free_column(asset: Asset, body: int) -> int:
    column = body_column(asset, body)
    if asset.of_term and column >= 0:
        kind = asset.scene[0].links[asset.scene[0].link_of_body[column]].kind
        if kind != newton.JointType.FREE:
            report(asset.alarm, Mistake.NOT_FREE, body)
            return -1
    return column


# State of free bodies: pass `asset.root` as `body` for the root


@wp.func
def write_link_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position [m] and quaternion (xyzw) of the link, in the world. The COM velocity stays as it is."""
    column = _free_column(asset, body)
    if column < 0:
        return
    unit = wp.transform(pose.p, wp.normalize(pose.q))
    at = asset.scene[0].links[asset.scene[0].link_of_body[column]].coord
    for k in range(7):
        asset.scene[0].joint_q[w, at + k] = unit[k]
    asset.scene[0].body_q[w, column] = unit
    mark_stale(asset, w)


@wp.func
def write_com_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position of the centre of mass [m] and the link's quaternion (xyzw), in the world."""
    offset = wp.quat_rotate(wp.normalize(pose.q), reads.body_com_pos_b(asset, w, body))
    write_link_pose(asset, w, body, wp.transform(pose.p - offset, pose.q))


@wp.func
def write_com_velocity(asset: Asset, w: int, body: int, velocity: wp.spatial_vector) -> None:
    """Linear velocity of the centre of mass [m/s] and angular velocity [rad/s], in world axes."""
    column = _free_column(asset, body)
    if column < 0:
        return
    at = asset.scene[0].links[asset.scene[0].link_of_body[column]].dof
    for k in range(6):
        asset.scene[0].joint_qd[w, at + k] = velocity[k]
    asset.scene[0].body_qd[w, column] = velocity
    mark_stale(asset, w)


@wp.func
def add_com_velocity(asset: Asset, w: int, body: int, change: wp.spatial_vector) -> None:
    """Add to what `write_com_velocity` sets."""
    column = _free_column(asset, body)
    if column < 0:
        return
    at = asset.scene[0].links[asset.scene[0].link_of_body[column]].dof
    velocity = change
    for k in range(6):
        velocity[k] += asset.scene[0].joint_qd[w, at + k]
    write_com_velocity(asset, w, body, velocity)


@wp.func
def write_link_velocity(asset: Asset, w: int, body: int, velocity: wp.spatial_vector) -> None:
    """Linear velocity of the link's origin [m/s] and angular velocity [rad/s], in world axes."""
    write_com_velocity(asset, w, body, reads.shifted(velocity, reads.body_com_offset_w(asset, w, body)))


@wp.func
def write_mocap_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position [m] and quaternion (xyzw) of a mocap body, in the world. It stays there until a reset."""
    column = body_column(asset, body)
    if column < 0:
        return
    link = asset.scene[0].link_of_body[column]
    if asset.of_term and not asset.scene[0].links[link].is_mocap:
        report(asset.alarm, Mistake.NOT_MOCAP, body)
        return
    unit = wp.transform(pose.p, wp.normalize(pose.q))
    asset.scene[0].joint_X_p[w, link] = unit
    asset.scene[0].body_q[w, column] = unit
    asset.scene[0].changed[w] = 1
    mark_stale(asset, w)


# Body parameters


@wp.func
def set_inertia_per_kg(asset: Asset, w: int, body: int, per_kg: wp.mat33) -> None:
    """Keeping the inertia apart from the mass lets either be written any number of times without drift."""
    inertia = per_kg * reads.body_mass(asset, w, body)
    put(asset.scene[0].inertia_per_kg, w, body_column(asset, body), per_kg)
    put(asset.scene[0].body_inertia, w, body_column(asset, body), inertia)
    put(asset.scene[0].body_inv_inertia, w, body_column(asset, body), wp.inverse(inertia))
    asset.scene[0].changed[w] = 1


@wp.func
def set_inertia(asset: Asset, w: int, body: int, inertias: wp.mat33) -> None:
    """Inertia about the centre of mass, in the link's axes [kg m^2]. A massless body has none."""
    mass = reads.body_mass(asset, w, body)
    set_inertia_per_kg(asset, w, body, inertias * wp.where(mass > 0.0, 1.0 / mass, 0.0))


@wp.func
def set_mass(asset: Asset, w: int, body: int, masses: float) -> None:
    """Mass [kg]. The inertia scales with it."""
    put(asset.scene[0].body_mass, w, body_column(asset, body), masses)
    put(asset.scene[0].body_inv_mass, w, body_column(asset, body), wp.where(masses > 0.0, 1.0 / masses, 0.0))
    set_inertia_per_kg(asset, w, body, reads.body_inertia_per_kg(asset, w, body))


@wp.func
def set_com(asset: Asset, w: int, body: int, coms: wp.vec3) -> None:
    """The centre of mass in the link frame [m]."""
    put(asset.scene[0].body_com, w, body_column(asset, body), coms)
    asset.scene[0].changed[w] = 1
    mark_stale(asset, w)


@wp.func
def set_friction(asset: Asset, w: int, body: int, friction: float) -> None:
    """The friction coefficient of all of the body's collision shapes."""
    column = body_column(asset, body)
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if column >= 0 and asset.scene[0].shape_body[shape] == column:
            asset.scene[0].shape_material_mu[w, shape] = friction
    asset.scene[0].changed[w] = 1


@wp.func
def set_margin(asset: Asset, w: int, body: int, margin: float) -> None:
    """How far outside the body's collision shapes contact begins [m]."""
    column = body_column(asset, body)
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if column >= 0 and asset.scene[0].shape_body[shape] == column:
            asset.scene[0].shape_margin[w, shape] = margin
    asset.scene[0].changed[w] = 1


@wp.func
def set_shape_scale(asset: Asset, w: int, body: int, scale: float) -> None:
    """The size of the body's collision shapes, as a multiple of the nominal one. Mass and joints stay as they are."""
    column = body_column(asset, body)
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if column >= 0 and asset.scene[0].shape_body[shape] == column:
            place = asset.scene[1].shape_transform[0, shape]
            asset.scene[0].shape_transform[w, shape] = wp.transform(place.p * scale, place.q)
            asset.scene[0].shape_scale[w, shape] = asset.scene[1].shape_scale[0, shape] * scale
    asset.scene[0].changed[w] = 1


@wp.func
def set_gravity(asset: Asset, w: int, gravity: wp.vec3) -> None:
    """Gravity for everything in the world [m/s^2]."""
    asset.scene[0].gravity[w] = gravity
    asset.scene[0].changed[w] = 1


# Joint state and targets


@wp.func
def write_joint_position(asset: Asset, w: int, joint: int, position: float) -> None:
    """Position [rad or m]."""
    put(asset.scene[0].joint_q, w, coord_column(asset, joint), position)
    mark_stale(asset, w)


@wp.func
def _write_velocity(asset: Asset, w: int, column: int, velocity: float) -> None:
    put(asset.scene[0].joint_qd, w, column, velocity)
    put(asset.scene[0].previous_qd, w, column, velocity)
    mark_stale(asset, w)


@wp.func
def write_joint_velocity(asset: Asset, w: int, joint: int, velocity: float) -> None:
    """Velocity [rad/s or m/s]."""
    _write_velocity(asset, w, joint_column(asset, joint), velocity)


@wp.func
def write_joint_state(asset: Asset, w: int, joint: int, position: float, velocity: float) -> None:
    """Position and velocity."""
    write_joint_position(asset, w, joint, position)
    write_joint_velocity(asset, w, joint, velocity)


@wp.func
def write_joint_state_within_limits(asset: Asset, w: int, joint: int, position: float, velocity: float) -> None:
    """Position and velocity, clamped to the soft position limits and to the velocity limit."""
    limits = reads.soft_joint_pos_limits(asset, w, joint)
    fastest = reads.joint_vel_limits(asset, w, joint)
    put(asset.scene[0].joint_q, w, coord_column(asset, joint), wp.clamp(position, limits[0], limits[1]))
    write_joint_velocity(asset, w, joint, wp.clamp(velocity, -fastest, fastest))


@wp.func
def write_default_state(asset: Asset, w: int, k: int) -> None:
    """Give the world's coordinate k, and its velocity k if it has so many, their defaults."""
    value = float(asset.scene[0].default_q[w, k])
    if is_terrain(asset.scene[0].ground) and asset.scene[0].free_axis[k] >= 0:
        value += reads.origin(asset, w)[asset.scene[0].free_axis[k]]
    asset.scene[0].joint_q[w, k] = value
    if k < asset.scene[0].joint_qd.shape[1]:
        _write_velocity(asset, w, k, asset.scene[0].default_qd[w, k])


@wp.func
def set_joint_position_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Where the actuator's stiffness pulls. Targets hold until the next write or reset."""
    column = joint_column(asset, joint)
    if column >= 0:
        asset.scene[0].command[w, column][0] = target


@wp.func
def set_joint_velocity_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Where the actuator's damping pulls."""
    column = joint_column(asset, joint)
    if column >= 0:
        asset.scene[0].command[w, column][1] = target


@wp.func
def set_joint_effort_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Feed-forward effort [N m or N]. The effort limit binds its sum with the PD terms."""
    column = joint_column(asset, joint)
    if column >= 0:
        asset.scene[0].command[w, column][2] = target


# Joint parameters


@wp.func
def set_joint_stiffness(asset: Asset, w: int, joint: int, stiffness: float) -> None:
    """The actuator's position gain."""
    column = joint_column(asset, joint)
    put(asset.scene[0].stiffness, w, column, stiffness)
    if column >= 0 and not asset.scene[0].motors[column].is_explicit:
        asset.scene[0].joint_target_ke[w, column] = stiffness
        asset.scene[0].changed[w] = 1


@wp.func
def set_joint_damping(asset: Asset, w: int, joint: int, damping: float) -> None:
    """The actuator's velocity gain."""
    column = joint_column(asset, joint)
    put(asset.scene[0].damping, w, column, damping)
    if column >= 0 and not asset.scene[0].motors[column].is_explicit:
        asset.scene[0].joint_target_kd[w, column] = damping
        asset.scene[0].changed[w] = 1


@wp.func
def set_joint_armature(asset: Asset, w: int, joint: int, armature: float) -> None:
    """Rotor inertia [kg m^2 or kg]."""
    put(asset.scene[0].joint_armature, w, joint_column(asset, joint), armature)
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_friction(asset: Asset, w: int, joint: int, friction: float) -> None:
    """The effort that dry friction can hold [N m or N]."""
    put(asset.scene[0].joint_friction, w, joint_column(asset, joint), friction)
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_position_limit(asset: Asset, w: int, joint: int, limits: wp.vec2) -> None:
    """Lower and upper limit, in either order."""
    put(asset.scene[0].joint_limit_lower, w, joint_column(asset, joint), wp.min(limits))
    put(asset.scene[0].joint_limit_upper, w, joint_column(asset, joint), wp.max(limits))
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_effort_limit(asset: Asset, w: int, joint: int, limits: float) -> None:
    """The most that the actuator gives, in either direction."""
    put(asset.scene[0].joint_effort_limit, w, joint_column(asset, joint), limits)
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_velocity_limit(asset: Asset, w: int, joint: int, limits: float) -> None:
    """The speed from which the actuator stops pushing on. Other forces can still move the joint faster."""
    put(asset.scene[0].joint_velocity_limit, w, joint_column(asset, joint), limits)


# Fixed tendons


@wp.func
def set_fixed_tendon_stiffness(asset: Asset, w: int, tendon: int, stiffness: float) -> None:
    """The spring's force per unit of length."""
    put(asset.scene[0].tendon_stiffness, w, tendon_column(asset, tendon), stiffness)
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_damping(asset: Asset, w: int, tendon: int, damping: float) -> None:
    """The damper's force per unit of velocity."""
    put(asset.scene[0].tendon_damping, w, tendon_column(asset, tendon), damping)
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_position_limit(asset: Asset, w: int, tendon: int, limits: wp.vec2) -> None:
    """Shortest and longest length."""
    put(asset.scene[0].tendon_range, w, tendon_column(asset, tendon), limits)
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_rest_length(asset: Asset, w: int, tendon: int, length: float) -> None:
    """The length at which the spring is slack."""
    put(asset.scene[0].tendon_springlength, w, tendon_column(asset, tendon), wp.vec2(length, length))
    asset.scene[0].changed[w] = 1


@wp.func
def _set_control(asset: Asset, w: int, tendon: int, controls: wp.array[int], mistake: int, target: float) -> None:
    """`controls` has each tendon's, or -1 where it lacks that kind of actuator."""
    column = tendon_column(asset, tendon)
    if column < 0:
        return
    control = controls[column]
    if asset.of_term and control < 0:
        report(asset.alarm, mistake, tendon)
    put(asset.scene[0].ctrl, w, control, target)


@wp.func
def set_fixed_tendon_position_target(asset: Asset, w: int, tendon: int, target: float) -> None:
    """The length towards which the tendon's position actuator pulls."""
    _set_control(asset, w, tendon, asset.scene[0].tendon_ctrl, Mistake.NO_SERVO, target)


@wp.func
def set_fixed_tendon_effort_target(asset: Asset, w: int, tendon: int, target: float) -> None:
    """The force of the tendon's motor."""
    _set_control(asset, w, tendon, asset.scene[0].tendon_motor_ctrl, Mistake.NO_MOTOR, target)


@wp.func
def mark_changed(asset: Asset, w: int, body: int) -> None:
    """Have the solver read the world's parameters again before its next step.

    The setters do this themselves. It is needed only after editing a view of `data` in place.
    """
    asset.scene[0].changed[w] = 1


@wp.func
def set_terrain_level(asset: Asset, w: int, level: int) -> None:
    """The level on which the world starts from now on, or the nearest one that there is."""
    if is_terrain(asset.scene[0].ground):
        asset.scene[0].tile[w, 0] = wp.clamp(level, 0, reads.terrain_levels(asset) - 1)
