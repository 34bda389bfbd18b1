"""Balance a pole on a cart, from the joint state or from depth images."""

import math

from warpenv import mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.config import EnvCfg
from warpenv.envs import training
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ActionTerm, EventTerm, ObservationGroup, ObservationTerm, RewardTerm, TerminationTerm
from warpenv.sensors import DepthCameraCfg

CART, POLE = "slider_to_cart", "cart_to_pole"


def cartpole() -> EnvCfg:
    """The action is the cart's force, in units of 100 N. The best return is 5."""
    swing = (-math.pi / 4, math.pi / 4)
    drives = ImplicitActuatorCfg(damping={CART: 10.0, POLE: 0.0}, effort_limit=400.0)
    state = {"joint_pos": ObservationTerm(mdp.joint_pos_rel), "joint_vel": ObservationTerm(mdp.joint_vel_rel)}
    return EnvCfg(
        scene={"robot": ArticulationCfg(ROBOTS / "cartpole.xml", actuators=[drives])},
        actions={"force": ActionTerm(mdp.JointEffortAction, joints=CART, scale=100.0)},
        observations={"policy": ObservationGroup(state)},
        rewards={
            "alive": RewardTerm(mdp.is_alive, 1.0),
            "terminating": RewardTerm(mdp.is_terminated, -2.0),
            "pole_pos": RewardTerm(mdp.joint_pos_target_l2, -1.0, joints=POLE),
            "cart_vel": RewardTerm(mdp.joint_vel_l1, -0.01, joints=CART),
            "pole_vel": RewardTerm(mdp.joint_vel_l1, -0.005, joints=POLE),
        },
        terminations={
            "cart_out_of_bounds": TerminationTerm(mdp.joint_pos_out_of_manual_limit, joints=CART, bounds=(-3.0, 3.0)),
        },
        events={
            "reset_joints": EventTerm(
                mdp.reset_joints_by_offset,
                position_range={CART: (-1.0, 1.0), POLE: swing},
                velocity_range={CART: (-0.5, 0.5), POLE: swing},
            ),
        },
        episode_length_s=5.0,
        training=training.CARTPOLE,
    )


def cartpole_depth() -> EnvCfg:
    """The policy sees only the last three depth images, as (3, 32, 64). The critic sees the joints."""
    cfg = cartpole()
    cfg.sensors["camera"] = DepthCameraCfg(64, 32, pos=(0.0, -3.0, 2.3), look_at=(0.0, 0.0, 2.3), fov=0.7, far=4.0)
    images = ObservationGroup({"depth": ObservationTerm(mdp.image_depth, scale=0.25, history_length=3)})
    cfg.observations = {"policy": images, "critic": cfg.observations["policy"]}
    cfg.terminations["cart_out_of_bounds"].params["bounds"] = (-2.0, 2.0)  # The edge of the picture.
    # Past 1 rad a step costs more than it pays, and a slow learner would find it best to leave the rail.
    cfg.terminations["pole_fell"] = TerminationTerm(mdp.joint_pos_out_of_manual_limit, joints=POLE, bounds=(-1.0, 1.0))
    cfg.events["reset_joints"].params["position_range"][POLE] = (-0.4, 0.4)
    cfg.num_envs, cfg.training = 1024, training.CARTPOLE_DEPTH
    return cfg
