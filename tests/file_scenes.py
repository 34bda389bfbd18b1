"""Small robot files, an env that does nothing but hold them, and the same files in C MuJoCo."""

import mujoco
import torch

from warpenv import EnvCfg, ManagerBasedEnv, mdp
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm

DT = 0.005
FLOOR = '<geom type="plane" size="0 0 1"/>'


def mjcf(world, more=""):
    return f"<mujoco><worldbody>{world}</worldbody>{more}</mujoco>"


def chain_urdf(limits, kind="revolute", effort=87, velocity=100):
    """A base, and an arm with an inertia of 0.03 that turns about x."""
    inertial = '<inertial><mass value="1"/><inertia ixx=".03" iyy=".03" izz=".03" ixy="0" ixz="0" iyz="0"/></inertial>'
    return f"""<robot name="r"><link name="base">{inertial}</link>
        <link name="arm">{inertial}<collision><geometry><sphere radius=".05"/></geometry></collision></link>
        <joint name="turn" type="{kind}"><parent link="base"/><child link="arm"/>
        <limit {limits} effort="{effort}" velocity="{velocity}"/></joint></robot>"""


def _idle(env, action):
    pass


def env_of(device, *assets, **settings):
    """Its assets are asset0, asset1 and so on, and their targets stay as they are written."""
    cfg = EnvCfg(
        scene={f"asset{index}": asset for index, asset in enumerate(assets)},
        actions={"idle": ActionTerm(_idle, size=1)},
        observations={"policy": ObservationGroup({"time": ObservationTerm(mdp.current_time_s)})},
        **{"num_envs": 1, "dt": DT, "decimation": 1, "device": device, "episode_length_s": 100.0} | settings,
    )
    env = ManagerBasedEnv(cfg)
    env.reset(seed=0)
    return env


def run(env, steps):
    for _ in range(steps):
        env.step(torch.zeros(env.num_envs, 1, device=env.device))


def row(view):
    return view.torch[0].double().cpu().numpy()


def in_c(text, steps, ctrl=(), dt=DT):
    mj = mujoco.MjModel.from_xml_string(text)
    mj.opt.timestep, mj.opt.integrator = dt, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    data = mujoco.MjData(mj)
    data.ctrl[: len(ctrl)] = ctrl
    mujoco.mj_step(mj, data, steps)
    return data
