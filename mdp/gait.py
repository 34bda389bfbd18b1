"""Terms that shape a walk. Those that take a site run over the soles, and pay nothing while the command is to stand."""

from typing import Any

import warp as wp

from warpenv.assets import Asset, reads
from warpenv.managers.commands import Command, command_vec3
from warpenv.managers.context import Env
from warpenv.managers.term import WarpTerm, hooks
from warpenv.mdp.checks import POSITIVE, needs, velocity_command
from warpenv.mdp.geometry import planar, square
from warpenv.sensors import Contacts, Rays, contact, ray_caster

STANDING_SPEED = 0.05
"""A command is one to stand if its planar speed and the magnitude of its yaw rate add up to less."""


@wp.func
def _pace(w: int, command: Command) -> float:
    wanted = command_vec3(command, w)
    return wp.length(planar(wanted)) + wp.abs(wanted[2])


@wp.func
def _planar_speed(w: int, asset: Asset, site: int) -> float:
    return wp.length(planar(wp.spatial_top(reads.site_vel_w(asset, w, site))))


@hooks(check=needs(velocity_command, std=POSITIVE))
@wp.func
def track_linear_velocity(w: int, asset: Asset, command: Command, std: float = 0.5) -> float:
    """exp(-error^2 / std^2) of the root link's whole velocity, which should have no part along its z."""
    wanted = command_vec3(command, w)
    return wp.exp(-wp.length_sq((wp.vec3(wanted[0], wanted[1], 0.0) - reads.root_link_lin_vel_b(asset, w)) / std))


@hooks(check=needs(velocity_command, std=POSITIVE))
@wp.func
def track_angular_velocity(w: int, asset: Asset, command: Command, std: float = 0.7071) -> float:
    """The same for the angular velocity, which should have none about x and y."""
    return wp.exp(
        -wp.length_sq((wp.vec3(0.0, 0.0, command_vec3(command, w)[2]) - reads.root_ang_vel_b(asset, w)) / std)
    )


@hooks(check=needs(std=POSITIVE))
@wp.func
def upright(w: int, asset: Asset, body: int, std: float = 0.4472) -> float:
    return wp.exp(-wp.length_sq(planar(reads.body_projected_gravity_b(asset, w, body)) / std))


@wp.func
def body_ang_vel_xy_l2(w: int, asset: Asset, body: int) -> float:
    """About the world's x and y."""
    return wp.length_sq(planar(wp.spatial_bottom(reads.body_com_vel_w(asset, w, body))))


@wp.func
def _decay(w: int, value: float) -> float:
    return wp.exp(-value)


@hooks(reduce="mean", finish=_decay, check=needs(velocity_command, std=POSITIVE))
@wp.func
def posture(w: int, asset: Asset, command: Command, joint: int, std: wp.vec3, running_speed: float = 1.5) -> float:
    """exp(-mean((error / std)^2)) from the default pose. `std` is for standing, for walking and for running."""
    pace = _pace(w, command)
    allowed = wp.where(pace < STANDING_SPEED, std[0], wp.where(pace < running_speed, std[1], std[2]))
    return square((reads.joint_pos(asset, w, joint) - reads.default_joint_pos(asset, w, joint)) / allowed)


_Momenta: Any = wp.types.vector(10, float)


@wp.func
def _about_centre(w: int, value: _Momenta) -> float:
    spin, momentum = wp.vec3(value[0], value[1], value[2]), wp.vec3(value[3], value[4], value[5])
    return wp.length_sq(spin - wp.cross(wp.vec3(value[6], value[7], value[8]) / wp.max(value[9], 1e-12), momentum))


@hooks(finish=_about_centre, parallel=True)
@wp.func
def angular_momentum_l2(w: int, asset: Asset, body: int) -> _Momenta:
    """Of the bodies together, about their centre of mass."""
    pose, velocity, mass = (
        reads.body_link_pose_w(asset, w, body),
        reads.body_com_vel_w(asset, w, body),
        reads.body_mass(asset, w, body),
    )
    arm = pose.p - reads.root_pos_w(asset, w) + reads.body_com_offset_w(asset, w, body)
    p, own = mass * wp.spatial_top(velocity), wp.quat_rotate_inv(pose.q, wp.spatial_bottom(velocity))
    spin = wp.quat_rotate(pose.q, reads.body_inertia(asset, w, body) * own) + wp.cross(arm, p)
    return _Momenta(spin[0], spin[1], spin[2], p[0], p[1], p[2], mass * arm[0], mass * arm[1], mass * arm[2], mass)


@wp.func
def self_collision_cost(w: int, sensor: Contacts, threshold: float = 10.0) -> float:
    """In how many physics steps of the sensor's history any of its forces was above `threshold` [N]."""
    return float(contact.steps_above(sensor, w, threshold))


@wp.func
def foot_height(w: int, rays: Rays, site: int) -> float:
    """The least distance along the site's rays [m]."""
    return ray_caster.least_distance_of_site(rays, w, site)


@wp.func
def foot_air_time(w: int, sensor: Contacts, body: int) -> float:
    return contact.current_air_time(sensor, w, body)


@wp.func
def foot_contact(w: int, sensor: Contacts, body: int) -> bool:
    return contact.current_contact_time(sensor, w, body) > 0.0


@wp.func
def foot_contact_forces(w: int, sensor: Contacts, body: int) -> wp.vec3:
    """sign(F) log(1 + |F|) of each component."""
    force = contact.net_force_w(sensor, w, body)
    size = wp.abs(force) + wp.vec3(1.0)
    return wp.cw_mul(wp.sign(force), wp.vec3(wp.log(size[0]), wp.log(size[1]), wp.log(size[2])))


def _senses_the_feet(term: WarpTerm) -> None:
    sensor, sites = term.env.sensors[term.params["sensor"]], term.env.scene.sites
    for name, column in zip(term.names, term.ids, strict=True):
        if sites[column][0] not in sensor.elements["body"].values():
            raise ValueError(f"The sensor {term.params['sensor']!r} does not cover the body of the site {name!r}.")


@hooks(check=velocity_command, parallel=True)
@wp.func
def feet_clearance(w: int, rays: Rays, command: Command, site: int, target_height: float = 0.1) -> float:
    """The error of the `foot_height`, times the site's planar speed."""
    cost = wp.abs(foot_height(w, rays, site) - target_height) * _planar_speed(w, rays.asset, site)
    return wp.where(_pace(w, command) > STANDING_SPEED, cost, 0.0)


@hooks(check=needs(velocity_command, _senses_the_feet, target_height=POSITIVE), parallel=True)
@wp.func
def feet_swing_height(
    w: int,
    env: Env,
    rays: Rays,
    sensor: Contacts,
    command: Command,
    site: int,
    index: int,
    state: wp.array2d[float],
    target_height: float = 0.1,
) -> float:
    """At touchdown, (the flight's greatest `foot_height` / target_height - 1)^2."""
    peak, body = float(state[w, index]), reads.site_body(rays.asset, site)
    if contact.current_air_time(sensor, w, body) > 0.0:
        peak = wp.max(peak, foot_height(w, rays, site))
    landed = contact.first_contact(sensor, w, body, env.step_dt)
    state[w, index] = wp.where(landed, 0.0, peak)
    return wp.where(landed and _pace(w, command) > STANDING_SPEED, square(peak / target_height - 1.0), 0.0)


@hooks(check=needs(velocity_command, _senses_the_feet))
@wp.func
def feet_slip(w: int, asset: Asset, sensor: Contacts, command: Command, site: int) -> float:
    """The square of the site's planar speed, while its body touches."""
    touches = foot_contact(w, sensor, reads.site_body(asset, site))
    return wp.where(touches and _pace(w, command) > STANDING_SPEED, square(_planar_speed(w, asset, site)), 0.0)


@hooks(check=velocity_command)
@wp.func
def soft_landing(w: int, env: Env, sensor: Contacts, command: Command, body: int) -> float:
    """At touchdown, the magnitude of the force [N]."""
    landed = contact.first_contact(sensor, w, body, env.step_dt) and _pace(w, command) > STANDING_SPEED
    return wp.where(landed, wp.length(contact.net_force_w(sensor, w, body)), 0.0)
