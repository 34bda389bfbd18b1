"""Every writer, with random data for it and the attributes of `data` that show what it wrote."""

import dataclasses

import torch
from asset_reference import derived, matrix
from asset_scenes import close, host


def uniform(low, high, *inner):
    return lambda *shape: low + (high - low) * torch.rand(*shape, *inner)


def poses(*shape):
    turn = torch.nn.functional.normalize(torch.randn(*shape, 4), dim=-1)
    return torch.cat([uniform(2, 4, 3)(*shape), turn], -1)


def inertias(*shape):
    axes = matrix(poses(*shape)[..., 3:])
    return axes @ torch.diag_embed(uniform(0.02, 0.035, 3)(*shape)) @ axes.mT


def limits(*shape):
    return uniform(0.02, 0.1, 2)(*shape) * torch.tensor([-1.0, 1.0])


velocities, angles, speeds, gains = uniform(-2, 2, 6), uniform(-0.3, 0.3), uniform(-2, 2), uniform(0.5, 2)


@dataclasses.dataclass
class Case:
    asset: str
    method: str
    item: str | None
    makers: dict
    """By the attribute that reads it back, the function that draws each argument."""

    def __str__(self):
        return f"{self.asset}.{self.method}"

    def size(self, env):
        return (env.num_envs, *([len(getattr(env.scene[self.asset], f"{self.item}_names"))] if self.item else []))

    def draw(self, shape, device):
        return [make(*shape).to(device) for make in self.makers.values()]

    def write(self, env, *data, **selection):
        getattr(env.scene[self.asset], self.method)(*data, **selection)

    def read(self, env):
        return [host(getattr(env.scene[self.asset].data, name)) for name in self.makers]

    def check(self, env, before, data, chosen):
        """The entries in the boolean `chosen` hold the full-size `data`, and the others what they held before."""
        for now, old, new in zip(self.read(env), before, data, strict=True):
            old[chosen.cpu()] = host(new)[chosen.cpu()]
            close(now, old)


SOURCES = {"robot": "robot.xml", "stone_c": "stone.xml", "stones": "stone.xml", "crate": "crate.xml"}
_STATE = {
    "link_pose": ("link_pose_w", poses),
    "com_pose": ("com_pose_w", poses),
    "link_velocity": ("link_vel_w", velocities),
    "com_velocity": ("com_vel_w", velocities),
}
_BODY = {
    "set_masses": {"body_mass": gains},
    "set_coms": {"body_com_pos_b": uniform(-0.1, 0.1, 3)},
    "set_inertias": {"body_inertia": inertias},
}
_JOINT = {
    "write_joint_state_to_sim": {"joint_pos": angles, "joint_vel": speeds},
    "write_joint_position_to_sim": {"joint_pos": angles},
    "write_joint_velocity_to_sim": {"joint_vel": speeds},
    "set_joint_position_target": {"joint_pos_target": speeds},
    "set_joint_velocity_target": {"joint_vel_target": speeds},
    "set_joint_effort_target": {"joint_effort_target": speeds},
    "write_joint_stiffness_to_sim": {"joint_stiffness": uniform(5, 20)},
    "write_joint_damping_to_sim": {"joint_damping": gains},
    "write_joint_armature_to_sim": {"joint_armature": gains},
    "write_joint_friction_coefficient_to_sim": {"joint_friction_coeff": gains},
    "write_joint_position_limit_to_sim": {"joint_pos_limits": limits},
    "write_joint_effort_limit_to_sim": {"joint_effort_limits": uniform(0.05, 0.2)},
}
_TENDON = {
    "set_fixed_tendon_stiffness": {"fixed_tendon_stiffness": uniform(10, 20)},
    "set_fixed_tendon_damping": {"fixed_tendon_damping": uniform(0.5, 1)},
    "set_fixed_tendon_position_limit": {"fixed_tendon_pos_limits": limits},
    "set_fixed_tendon_rest_length": {"fixed_tendon_rest_length": gains},
    "set_fixed_tendon_position_target": {"fixed_tendon_pos_target": gains},
}

MIRRORED = [
    *(
        Case(asset, f"write_{part}_{what}_to_sim", item, {f"{part}_{name}": make})
        for asset, part, item in [("robot", "root", None), ("stone_c", "root", None), ("stones", "body", "body")]
        for what, (name, make) in _STATE.items()
    ),
    *(Case(asset, method, "body", made) for asset in SOURCES for method, made in _BODY.items()),
    *(Case("robot", method, "joint", made) for method, made in _JOINT.items()),
    *(Case("robot", method, "fixed_tendon", made) for method, made in _TENDON.items()),
]
"""The writers that `asset_reference.Twin` has too."""

WRITERS = [
    *MIRRORED,
    Case("robot", "write_joint_velocity_limit_to_sim", "joint", {"joint_vel_limits": gains}),
    Case("crate", "set_friction", "body", {"body_friction": gains}),
]


def scatter(env):
    """Put all of the lab into a random state, well above the floor."""

    def drawn(make, *items):
        return make(env.num_envs, *items).to(env.device)

    for asset in (env.scene["robot"], env.scene["stone_c"], env.scene["crate"]):
        asset.write_root_link_pose_to_sim(drawn(poses))
        asset.write_root_com_velocity_to_sim(drawn(velocities))
    env.scene["stones"].write_body_link_pose_to_sim(drawn(poses, 2))
    env.scene["stones"].write_body_com_velocity_to_sim(drawn(velocities, 2))
    for asset in (env.scene["robot"], env.scene["bench"]):
        joints = len(asset.joint_names)
        asset.write_joint_state_to_sim(drawn(angles, joints), drawn(speeds, joints))


def mirror(twin, asset, world, body=0):
    """Give a twin the state of an asset, or of one object of a collection."""
    twin.write_root_link_pose_to_sim(host(asset.data.body_link_pose_w)[world, body].numpy())
    twin.write_root_com_velocity_to_sim(host(asset.data.body_com_vel_w)[world, body].numpy())
    if twin.joints:
        twin.write_joint_state_to_sim(
            host(asset.data.joint_pos)[world].numpy(), host(asset.data.joint_vel)[world].numpy()
        )
    return twin


def assert_derived(values, data, gravity):
    """`values`, by name, are what follows from the fresh state in `data`."""
    pose = host(data.body_link_pose_w)
    expected = derived(pose, host(data.body_com_vel_w), host(data.body_com_pos_b), gravity)
    if "heading_w" in values:  # An x axis that points up has no heading, so the error is weighed by its level part.
        error = host(values["heading_w"]) - expected["heading_w"]
        close(error * matrix(pose[:, 0, 3:])[:, :2, 0].norm(dim=-1), 0)
    names = values.keys() & expected.keys() - {"heading_w"}
    assert len(names) >= 9
    for name in names:
        close(values[name], expected[name])


def assert_bodies_match(asset, twin, world, bodies=slice(None), atol=1e-5):
    pose, velocity = map(torch.tensor, twin.bodies())
    ours = host(asset.data.body_link_pose_w)[world, bodies]
    close(ours[:, :3], pose[:, :3], atol)
    close(matrix(ours[:, 3:]), matrix(pose[:, 3:]), atol)
    close(host(asset.data.body_com_vel_w)[world, bodies], velocity, atol)
