"""Each function takes the nominal values `n` of its elements and one draw from each range, and gives what it sets.

`turn` is (roll, pitch, yaw) from the default orientation, about the body's own axes.
"""

from .state import tensor


def reset_scene_to_default(n):
    return {}


def reset_root_state_uniform(n, x, y, z, roll, pitch, yaw, **velocity):
    return {"pos": n.pos + tensor([x, y, z]), "turn": tensor([roll, pitch, yaw])} | push_by_setting_velocity(
        n, **velocity
    )


reset_body_state_uniform = reset_root_state_uniform


def reset_root_state_with_random_orientation(n, x, y, z, **velocity):
    return {"pos": n.pos + tensor([x, y, z])} | push_by_setting_velocity(n, **velocity)


def push_by_setting_velocity(n, vx, vy, vz, wx, wy, wz):
    return {"vel": n.vel + tensor([vx, vy, vz, wx, wy, wz])}


def apply_external_force_torque(n, force_range, torque_range):
    return {"wrench": tensor([force_range] * 3 + [torque_range] * 3)}


def _joint_state(n, q, qd):
    middle, half = (n.upper + n.lower) / 2, n.soft_factor * (n.upper - n.lower) / 2
    return {"q": q.clamp(middle - half, middle + half), "qd": qd.clamp(-n.speed_limit, n.speed_limit)}


def reset_joints_by_offset(n, position_range, velocity_range):
    return _joint_state(n, n.q + position_range, n.qd + velocity_range)


def reset_joints_by_scale(n, position_range, velocity_range):
    return _joint_state(n, n.q * position_range, n.qd * velocity_range)


def reset_joints_within_limits_range(n, position_range, velocity_range):
    return _joint_state(n, tensor(position_range), tensor(velocity_range))


def apply(operation, nominal, draw):
    return {"scale": nominal * draw, "add": nominal + draw, "abs": 0 * nominal + draw}[operation]


def randomize_rigid_body_mass(n, mass_range, operation="scale"):
    mass = apply(operation, n.mass, mass_range)
    return {"mass": mass, "inertia": n.inertia * (mass / n.mass)[..., None, None]}


def randomize_rigid_body_com(n, x, y, z):
    return {"com": n.com + tensor([x, y, z])}


def randomize_rigid_body_inertia(n, scale_range):
    return {"inertia": n.inertia * scale_range}


def randomize_rigid_body_material(n, friction_range):
    return {"mu": tensor(friction_range)}


def randomize_rigid_body_scale(n, scale_range):
    return {"size": n.size * scale_range, "shape_pos": n.shape_pos * scale_range}


def randomize_rigid_body_collider_offsets(n, rest_offset_range):
    return {"margin": tensor(rest_offset_range)}


def _apply_each(n, operation, **draws):
    return {name: apply(operation, getattr(n, name), draw) for name, draw in draws.items()}


def randomize_actuator_gains(n, stiffness_range, damping_range, operation="scale"):
    return _apply_each(n, operation, kp=stiffness_range, kd=damping_range)


def randomize_joint_parameters(n, friction_range, armature_range, lower_limit_range, upper_limit_range, operation):
    limits = {"lower": lower_limit_range, "upper": upper_limit_range}
    return _apply_each(n, operation, friction=friction_range, armature=armature_range, **limits)


def randomize_fixed_tendon_parameters(
    n, stiffness_range, damping_range, rest_length_range, lower_limit_range, upper_limit_range, operation
):
    spring = {"tendon_k": stiffness_range, "tendon_d": damping_range, "rest_length": rest_length_range}
    return _apply_each(n, operation, shortest=lower_limit_range, longest=upper_limit_range, **spring)


def randomize_physics_scene_gravity(n, x, y, z):
    return {"gravity": n.gravity + tensor([x, y, z])}
