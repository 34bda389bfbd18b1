"""What a kernel can write to an asset. The assets' writer methods run these same functions.

A write to the state marks the world stale. Its bodies follow before anything else reads them.
"""

import warp as wp

from warpenv.assets import reads
from warpenv.assets.arrays import Asset

# State of free bodies: pass `asset.root` as `body` for the root


@wp.func
def write_link_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position [m] and quaternion (xyzw) of the link, in the world. The COM velocity stays as it is."""
    unit = wp.transform(pose.p, wp.normalize(pose.q))
    at = asset.scene[0].links[asset.scene[0].link_of_body[body]].coord
    for k in range(7):
        asset.scene[0].joint_q[w, at + k] = unit[k]
    asset.scene[0].body_q[w, body] = unit
    asset.scene[0].stale[w] = True


@wp.func
def write_com_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position of the centre of mass [m] and the link's quaternion (xyzw), in the world."""
    offset = wp.quat_rotate(wp.normalize(pose.q), reads.body_com_pos_b(asset, w, body))
    write_link_pose(asset, w, body, wp.transform(pose.p - offset, pose.q))


@wp.func
def write_com_velocity(asset: Asset, w: int, body: int, velocity: wp.spatial_vector) -> None:
    """Linear velocity of the centre of mass [m/s] and angular velocity [rad/s], in world axes."""
    at = asset.scene[0].links[asset.scene[0].link_of_body[body]].dof
    for k in range(6):
        asset.scene[0].joint_qd[w, at + k] = velocity[k]
    asset.scene[0].body_qd[w, body] = velocity
    asset.scene[0].stale[w] = True


@wp.func
def write_link_velocity(asset: Asset, w: int, body: int, velocity: wp.spatial_vector) -> None:
    """Linear velocity of the link's origin [m/s] and angular velocity [rad/s], in world axes."""
    write_com_velocity(asset, w, body, reads.shifted(velocity, reads.body_com_offset_w(asset, w, body)))


@wp.func
def write_mocap_pose(asset: Asset, w: int, body: int, pose: wp.transform) -> None:
    """Position [m] and quaternion (xyzw) of a mocap body, in the world. It stays there until a reset."""
    unit = wp.transform(pose.p, wp.normalize(pose.q))
    asset.scene[0].joint_X_p[w, asset.scene[0].link_of_body[body]] = unit
    asset.scene[0].body_q[w, body] = unit
    asset.scene[0].changed[w] = 1
    asset.scene[0].stale[w] = True


# Body parameters


@wp.func
def set_inertia_per_kg(asset: Asset, w: int, body: int, per_kg: wp.mat33) -> None:
    """Keeping the inertia apart from the mass lets either be written any number of times without drift."""
    inertia = per_kg * reads.body_mass(asset, w, body)
    asset.scene[0].inertia_per_kg[w, body] = per_kg
    asset.scene[0].body_inertia[w, body] = inertia
    asset.scene[0].body_inv_inertia[w, body] = wp.inverse(inertia)
    asset.scene[0].changed[w] = 1


@wp.func
def set_inertia(asset: Asset, w: int, body: int, inertias: wp.mat33) -> None:
    """Inertia about the centre of mass, in the link's axes [kg m^2]. A massless body has none."""
    mass = reads.body_mass(asset, w, body)
    set_inertia_per_kg(asset, w, body, inertias * wp.where(mass > 0.0, 1.0 / mass, 0.0))


@wp.func
def set_mass(asset: Asset, w: int, body: int, masses: float) -> None:
    """Mass [kg]. The inertia scales with it."""
    asset.scene[0].body_mass[w, body] = masses
    asset.scene[0].body_inv_mass[w, body] = wp.where(masses > 0.0, 1.0 / masses, 0.0)
    set_inertia_per_kg(asset, w, body, reads.body_inertia_per_kg(asset, w, body))


@wp.func
def set_com(asset: Asset, w: int, body: int, coms: wp.vec3) -> None:
    """The centre of mass in the link frame [m]."""
    asset.scene[0].body_com[w, body] = coms
    asset.scene[0].changed[w] = 1
    asset.scene[0].stale[w] = True


@wp.func
def set_friction(asset: Asset, w: int, body: int, friction: float) -> None:
    """The friction coefficient of all of the body's collision shapes."""
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if asset.scene[0].shape_body[shape] == body:
            asset.scene[0].shape_material_mu[w, shape] = friction
    asset.scene[0].changed[w] = 1


@wp.func
def set_margin(asset: Asset, w: int, body: int, margin: float) -> None:
    """How far outside the body's collision shapes contact begins [m]."""
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if asset.scene[0].shape_body[shape] == body:
            asset.scene[0].shape_margin[w, shape] = margin
    asset.scene[0].changed[w] = 1


@wp.func
def set_shape_scale(asset: Asset, w: int, body: int, scale: float) -> None:
    """The size of the body's collision shapes, as a multiple of the nominal one. Mass and joints stay as they are."""
    for shape in range(asset.scene[0].shape_body.shape[0]):
        if asset.scene[0].shape_body[shape] == body:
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
    asset.scene[0].joint_q[w, asset.scene[0].coord[joint]] = position
    asset.scene[0].stale[w] = True


@wp.func
def write_joint_velocity(asset: Asset, w: int, joint: int, velocity: float) -> None:
    """Velocity [rad/s or m/s]."""
    asset.scene[0].joint_qd[w, joint] = velocity
    asset.scene[0].previous_qd[w, joint] = velocity
    asset.scene[0].stale[w] = True


@wp.func
def write_joint_state(asset: Asset, w: int, joint: int, position: float, velocity: float) -> None:
    """Position and velocity."""
    write_joint_position(asset, w, joint, position)
    write_joint_velocity(asset, w, joint, velocity)


@wp.func
def write_default_state(asset: Asset, w: int, k: int) -> None:
    """Give the world's coordinate k, and its velocity k if it has so many, their defaults."""
    asset.scene[0].joint_q[w, k] = asset.scene[0].default_q[w, k]
    if k < asset.scene[0].joint_qd.shape[1]:
        write_joint_velocity(asset, w, k, reads.default_joint_vel(asset, w, k))


@wp.func
def set_joint_position_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Where the actuator's stiffness pulls. Targets hold until the next write or reset."""
    asset.scene[0].command[w, joint][0] = target


@wp.func
def set_joint_velocity_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Where the actuator's damping pulls."""
    asset.scene[0].command[w, joint][1] = target


@wp.func
def set_joint_effort_target(asset: Asset, w: int, joint: int, target: float) -> None:
    """Feed-forward effort [N m or N]. The effort limit binds its sum with the PD terms."""
    asset.scene[0].command[w, joint][2] = target


# Joint parameters


@wp.func
def set_joint_stiffness(asset: Asset, w: int, joint: int, stiffness: float) -> None:
    """The actuator's position gain."""
    asset.scene[0].stiffness[w, joint] = stiffness
    if not asset.scene[0].motors[joint].is_explicit:
        asset.scene[0].joint_target_ke[w, joint] = stiffness
        asset.scene[0].changed[w] = 1


@wp.func
def set_joint_damping(asset: Asset, w: int, joint: int, damping: float) -> None:
    """The actuator's velocity gain."""
    asset.scene[0].damping[w, joint] = damping
    if not asset.scene[0].motors[joint].is_explicit:
        asset.scene[0].joint_target_kd[w, joint] = damping
        asset.scene[0].changed[w] = 1


@wp.func
def set_joint_armature(asset: Asset, w: int, joint: int, armature: float) -> None:
    """Rotor inertia [kg m^2 or kg]."""
    asset.scene[0].joint_armature[w, joint] = armature
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_friction(asset: Asset, w: int, joint: int, friction: float) -> None:
    """The effort that dry friction can hold [N m or N]."""
    asset.scene[0].joint_friction[w, joint] = friction
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_position_limit(asset: Asset, w: int, joint: int, limits: wp.vec2) -> None:
    """Lower and upper limit, in either order."""
    asset.scene[0].joint_limit_lower[w, joint] = wp.min(limits)
    asset.scene[0].joint_limit_upper[w, joint] = wp.max(limits)
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_effort_limit(asset: Asset, w: int, joint: int, limits: float) -> None:
    """The most that the actuator gives, in either direction."""
    asset.scene[0].joint_effort_limit[w, joint] = limits
    asset.scene[0].changed[w] = 1


@wp.func
def set_joint_velocity_limit(asset: Asset, w: int, joint: int, limits: float) -> None:
    """The speed from which the actuator stops pushing on. Other forces can still move the joint faster."""
    asset.scene[0].joint_velocity_limit[w, joint] = limits


# Fixed tendons


@wp.func
def set_fixed_tendon_stiffness(asset: Asset, w: int, tendon: int, stiffness: float) -> None:
    """The spring's force per unit of length."""
    asset.scene[0].tendon_stiffness[w, tendon] = stiffness
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_damping(asset: Asset, w: int, tendon: int, damping: float) -> None:
    """The damper's force per unit of velocity."""
    asset.scene[0].tendon_damping[w, tendon] = damping
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_position_limit(asset: Asset, w: int, tendon: int, limits: wp.vec2) -> None:
    """Shortest and longest length."""
    asset.scene[0].tendon_range[w, tendon] = limits
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_rest_length(asset: Asset, w: int, tendon: int, length: float) -> None:
    """The length at which the spring is slack."""
    asset.scene[0].tendon_springlength[w, tendon] = wp.vec2(length, length)
    asset.scene[0].changed[w] = 1


@wp.func
def set_fixed_tendon_position_target(asset: Asset, w: int, tendon: int, target: float) -> None:
    """The length towards which the tendon's position actuator pulls."""
    if asset.scene[0].tendon_ctrl[tendon] >= 0:
        asset.scene[0].ctrl[w, asset.scene[0].tendon_ctrl[tendon]] = target


@wp.func
def mark_changed(asset: Asset, w: int, body: int) -> None:
    """Have the solver read the world's parameters again before its next step.

    The setters do this themselves. It is needed only after editing a view of `data` in place.
    """
    asset.scene[0].changed[w] = 1
