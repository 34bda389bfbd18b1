import json
import math
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from probe import make_probe

import warpenv
from warpenv import mdp
from warpenv.assets import ArticulationCfg, ImplicitActuatorCfg
from warpenv.managers import ActionTerm, ObservationGroup, ObservationTerm
from warpenv.rl.export import export_policy
from warpenv.rl.loading import restore_trainer
from warpenv.rl.run import Run
from warpenv.rl.settings import trainer_settings
from warpenv.rl.trainers import make_trainer
from warpenv.sensors import ImuCfg

SCRIPT = Path(__file__).parents[2] / "scripts" / "drive_in_mujoco.py"


@pytest.mark.parametrize("trainer_name", ["rsl-rl", "skrl"])
def test_the_export_equals_the_live_policy(cli, make_env, asymmetric, trainer_name):
    run_dir = Path(cli("train", asymmetric, "--trainer", trainer_name, "--num-envs", 8, "--iterations", 2)["run_dir"])
    files = cli("export", run_dir)
    assert "never overwrites" in cli("export", run_dir, fails=True)
    env = make_env(asymmetric)
    trainer, _ = restore_trainer(Run.open(run_dir), env)
    obs = 3 * torch.randn(5, 6)
    if trainer_name == "skrl":
        inputs = {"observations": trainer.agent._observation_preprocessor(obs.to(env.device))}
        live = trainer.agent.policy.act(inputs)[1]["mean_actions"].detach().cpu()
    else:
        live = trainer.runner.get_inference_policy("cpu")({"policy": obs}).detach()
    (from_onnx,) = onnxruntime.InferenceSession(files["onnx"]).run(None, {"obs": obs.numpy()})
    torch.testing.assert_close(torch.from_numpy(from_onnx), live, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(torch.export.load(files["torch"]).module()(obs), live, atol=1e-5, rtol=1e-5)

    metadata = json.loads(Path(files["metadata"]).read_text(), parse_constant=pytest.fail)
    term = metadata["observations"]["policy"]["terms"]["joint_pos"]
    assert (term["history"], term["stride"], term["scale"]) == (3, 2, 2.0)
    assert term["names"] == metadata["assets"]["robot"]["joint_names"] == ["slider_to_cart", "cart_to_pole"]
    assert (metadata["format_version"], metadata["actions"]["force"]["scale"]) == (2, 100.0)


def test_the_export_holds_the_normaliser_and_its_metadata_the_action_scale(make_env, tmp_path):
    env = make_env()
    env.actions["force"].set(scale=0.5, offset=0.2)
    changes = ["agent.actor.hidden_dims=[1]", "agent.actor.activation=identity"]
    trainer = make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {}, changes))
    state = trainer.runner.alg.actor.state_dict()
    for name, value in {"_mean": 5.0, "_std": 2.0, "0.weight": 0.25, "2.weight": 1.0, "bias": 0.0}.items():
        for tensor in (tensor for key, tensor in state.items() if key.endswith(name)):
            tensor.fill_(value)
    export_policy(env, trainer, {}, tmp_path / "out")
    policy = onnxruntime.InferenceSession(tmp_path / "out" / "policy.onnx")
    action = policy.run(None, {"obs": np.full((1, 4), 9, np.float32)})[0].item()
    assert action == pytest.approx((9 - 5) / 2.01)
    live = trainer.act({"policy": torch.full((8, 4), 9.0, device=env.device)})
    assert live.flatten().tolist() == pytest.approx([action] * 8)

    force = json.loads((tmp_path / "out" / "metadata.json").read_text())["actions"]["force"]
    assert 2 * force["scale"] + force["offset"] == pytest.approx(1.2)
    env.step(live)
    target = env.scene["robot"].data.joint_effort_target.torch[0, 0].item()
    assert target == pytest.approx(action * force["scale"] + force["offset"])


def test_the_metadata_gives_the_order_of_a_history(device, tmp_path):
    env = make_probe(device)
    groups = ['agent.obs_groups.actor=["by_term"]', 'agent.obs_groups.critic=["by_term"]']
    trainer = make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {}, groups))
    export_policy(env, trainer, {}, tmp_path / "out")
    described = json.loads((tmp_path / "out" / "metadata.json").read_text())["observations"]
    obs = [env.step(env.idle)[0] for _ in range(2)][-1]
    assert obs["by_term"][0].tolist() == [1, 2, 3, 10, 20, 30]
    for group, order in (("by_term", "term"), ("by_time", "time")):
        assert described[group]["history_order"] == order and "0 is the oldest" in described[group]["layout"]
        for name, frames in (("a", [1, 2, 3]), ("b", [10, 20, 30])):
            term = described[group]["terms"][name]
            assert obs[group][0, term["start"] :: term["stride"]][: term["history"]].tolist() == frames


def test_a_recurrent_policy_trains_on_the_stock_runner_and_exports_its_memory(make_env, tmp_path):
    env = make_env(num_envs=1)
    changes = ["actor.class_name=RNNModel", "actor.rnn_type=gru", "algorithm.num_mini_batches=1", "max_iterations=1"]
    settings = trainer_settings("rsl-rl", {}, [f"agent.{change}" for change in changes])
    with pytest.warns(UserWarning, match="RNNModel"):
        trainer = make_trainer("rsl-rl", env, settings)
    trainer.learn(None, lambda _: {})
    export_policy(env, trainer, {}, tmp_path / "out")
    policy = onnxruntime.InferenceSession(tmp_path / "out" / "policy.onnx")
    memory = np.zeros(policy.get_inputs()[1].shape, np.float32)
    trainer.reset()
    for obs in torch.randn(3, 1, 4):
        action, memory = policy.run(None, {"obs": obs.numpy(), "h_in": memory})
        assert action == pytest.approx(trainer.act({"policy": obs.to(env.device)}).cpu().numpy(), abs=1e-3)


def test_an_image_policy_trains_as_a_cnn_and_exports(make_env, tmp_path):
    env = make_env("CartpoleDepth", num_envs=2)
    changes = ["agent.max_iterations=3", "agent.num_steps_per_env=4", 'agent.obs_groups.critic=["policy"]']
    trainer = make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {}, changes))
    trainer.learn(None, lambda _: {})
    export_policy(env, trainer, {}, tmp_path / "out")
    feed = {"obs": np.zeros((2, 0), np.float32), "policy": env.outputs.obs["policy"].cpu().numpy()}
    (actions,) = onnxruntime.InferenceSession(tmp_path / "out" / "policy.onnx").run(None, feed)
    assert actions == pytest.approx(trainer.act(env.outputs.obs).cpu().numpy(), abs=1e-3)


def per_joint_and_delayed(cfg):
    (action,), terms = cfg.actions.values(), cfg.observations["policy"].terms
    action.scale, action.offset = {".*hip.*": 0.5, ".*thigh.*": 1.0, ".*calf.*": 2.0}, {"F.*": 0.1, "R.*": -0.1}
    action.clip = {".*hip.*": (-0.1, 0.1), ".*(thigh|calf).*": (-3.0, 3.0)}
    terms["joint_vel"].scale, terms["joint_vel"].delay = {"F.*": 0.1, "R.*": 0.2}, (2, 2)
    terms["actions"].params["actions"] = ".*calf.*"
    for actuator in cfg.scene["robot"].actuators:
        actuator.delay = (3, 3)


def test_the_metadata_has_numbers_per_value_delays_sensors_and_every_parameter(device, tmp_path):
    def base_lin_vel(env, gains, table):
        return table.to(env.device).expand(env.num_envs, 2)

    cfg = warpenv.make_cfg("Cartpole", num_envs=1, device=device, sensors={"imu": ImuCfg("pole", pos=(0, 0, 0.5))})
    cfg.scene["robot"].actuators = [ImplicitActuatorCfg("cart_to_pole", delay=(1, 4))]
    cfg.actions["force"] = ActionTerm(mdp.JointEffortAction, scale={".*pole": 2.0, "slider.*": 3.0})
    cfg.actions["force"].clip = {".*pole": (-1, 1), "slider.*": (-math.inf, 5)}
    cfg.observations["policy"].terms = {
        "own": ObservationTerm(base_lin_vel, gains=(1, 2), table=torch.tensor([3.0, 4.0])),
        "places": ObservationTerm(mdp.body_pose_w, bodies=["cart", "pole"], scale={"cart": [2] * 7, "pole": range(7)}),
    }
    env = warpenv.ManagerBasedEnv(cfg)
    export_policy(env, make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {})), {}, tmp_path / "out")
    metadata = json.loads((tmp_path / "out/metadata.json").read_text())
    force, (own, places) = metadata["actions"]["force"], metadata["observations"]["policy"]["terms"].values()
    assert (force["scale"], force["clip"], force["is_own"]) == ([3, 2], [[None, 5], [-1, 1]], False)
    assert (own["params"], own["is_own"]) == ({"gains": [1, 2], "table": [3, 4]}, True)
    assert places["scale"] == [2] * 7 + [0, 1, 2, 3, 4, 5, 6]
    assert metadata["assets"]["robot"]["delay"] == [[0, 0], [1, 4]]
    assert (metadata["sensors"]["imu"]["type"], metadata["sensors"]["imu"]["pos"]) == ("ImuCfg", [0, 0, 0.5])
    assert metadata["gravity"] == pytest.approx([0, 0, -9.81])


@pytest.mark.parametrize(("task", "change"), [("Go2Flat", None), ("Ant", None), ("Go2Flat", per_joint_and_delayed)])
def test_the_mujoco_script_reproduces_the_env_from_the_export_alone(device, tmp_path, task, change):
    cfg = warpenv.make_cfg(task, num_envs=1, device=device, seed=0).for_play()
    cfg.events = {}
    if change:
        change(cfg)
    cfg.observations["policy"].terms["joint_pos"].history_length = 3
    for command in cfg.commands.values():
        command.params = {"lin_vel_x": (0.5, 0.5)}
    env = warpenv.ManagerBasedEnv(cfg)
    torch.manual_seed(0)
    trainer = make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {}))
    export_policy(env, trainer, {}, tmp_path / "out")

    controller = runpy.run_path(str(SCRIPT))["Controller"](tmp_path / "out")
    controller.command[0] = 0.5
    for _ in range(25):  # Through the fall from the starting height and the landing.
        expected = env.outputs.obs["policy"][0].cpu().numpy()
        np.testing.assert_allclose(controller.step(), expected, atol=2e-2)
        env.advance(trainer.act(env.outputs.obs))
    assert controller.robot.data.ncon > 0

    without_warpenv = (
        f"import runpy, sys; sys.modules['warpenv'] = None; runpy.run_path({str(SCRIPT)!r}, None, '__main__')"
    )
    out = subprocess.check_output([sys.executable, "-c", without_warpenv, tmp_path / "out", "--seconds", "0.2"])
    assert 0.2 < json.loads(out)["lowest_base_height_m"] < 0.6


def test_the_mujoco_script_grasps_and_lifts_as_the_env_does(device, tmp_path):
    cfg = warpenv.make_cfg("Lift", num_envs=1, device=device, seed=0).for_play()
    cfg.scene["robot"].actuators = [ImplicitActuatorCfg("joint[567]", damping=16.0)]  # As slow as the other joints.
    env = warpenv.ManagerBasedEnv(cfg)
    export_policy(env, make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {})), {}, tmp_path / "out")
    controller, start = runpy.run_path(str(SCRIPT))["Controller"](tmp_path / "out"), [0.545, 0.0, 0.02]
    env.scene["object"].write_root_pose_to_sim([[*start, 0.0, 0.0, 0.0, 1.0]])
    controller.robot.move_object("object", start)
    controller.command[:] = env.commands["goal"].value[0].cpu()
    action = np.zeros((1, 7), dtype=np.float32)
    controller.policy = SimpleNamespace(run=lambda *_: [action])
    for step in range(115):
        way = env.observations["policy"]["to_object"].raw[0].cpu().numpy()
        action[0, :6] = [*np.clip(20 * way, -1, 1), 0, 0, 0.1] if step < 75 else [0.2, 0.3, 1, 0, 0.1, 0]
        action[0, 6] = 1 if step < 60 else -1
        seen = controller.step()
        # The env's first observation is from before the cube was moved. In the grasp, contacts that are 0.01 mm deep
        # open and close, so from then on only the outcome is compared.
        if 0 < step <= 60:
            np.testing.assert_allclose(seen, env.outputs.obs["policy"][0].cpu().numpy(), atol=2e-2)
        env.advance(torch.tensor(action))
    lifted = controller.object_pose({"object": "object"})[0]
    assert lifted[2] > 0.25 and lifted == pytest.approx(env.scene["object"].data.root_pos_w.torch[0].tolist(), abs=2e-3)

    out = subprocess.check_output(
        [sys.executable, SCRIPT, tmp_path / "out", "--object-pos", "0.5", "0.3", "0.02", "--seconds", "0.2"]
    )
    assert json.loads(out) == {"object_position_m": [0.5, 0.3, 0.02], "distance_from_goal_m": 0.465}


SERVO = """
<mujoco><option gravity="0 0 -1.6"/><worldbody><body pos="0 0 2"><freejoint/><geom size=".2"/>
  <body><joint name="arm" axis="0 1 0"/><geom size=".1" pos=".4 0 0"/></body>
</body></worldbody><actuator><position joint="arm" kp="50" kv="5" ctrlrange="-.5 .25"/></actuator></mujoco>
"""
OVERLAPPING = """
<robot name="r"><link name="a">{0}</link><link name="b">{0}</link><link name="c">{0}</link>
  <joint name="arm" type="continuous"><parent link="a"/><child link="b"/></joint>
  <joint name="hand" type="continuous"><parent link="b"/><child link="c"/><origin xyz=".05 0 0"/></joint>
</robot>
""".format(
    '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    '<collision><geometry><sphere radius=".1"/></geometry></collision>'
)


def export_robot(file, text, device, action):
    file.write_text(text)
    env = warpenv.ManagerBasedEnv(
        warpenv.EnvCfg(
            scene={"robot": ArticulationCfg(file)},
            actions={"arm": action},
            observations={"policy": ObservationGroup({"angles": ObservationTerm(mdp.joint_pos_rel)})},
            num_envs=1,
            device=device,
        )
    )
    export_policy(env, make_trainer("rsl-rl", env, trainer_settings("rsl-rl", {})), {}, file.with_name("out"))
    return file.with_name("out")


def test_the_export_has_the_gravity_and_the_control_range_of_the_robots_file(device, tmp_path):
    action = ActionTerm(mdp.JointPositionAction, scale=0.0, offset=3.0)
    controller = runpy.run_path(str(SCRIPT))["Controller"](export_robot(tmp_path / "r.xml", SERVO, device, action))
    assert controller.metadata["gravity"] == [0, 0, -1.6]
    assert controller.robot.asset["target_range"] == [[[-0.5, 0.25], [None, None], [None, None]]]
    assert [controller.step() for _ in range(60)][-1] == pytest.approx([0.25], abs=2e-3)


def test_links_that_overlap_in_a_urdf_do_not_collide_in_its_export(device, tmp_path):
    folder = export_robot(tmp_path / "r.urdf", OVERLAPPING, device, ActionTerm(mdp.JointEffortAction))
    model = mujoco.MjModel.from_xml_path(str(folder / "asset_0.xml"))
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    assert (model.ngeom, data.ncon) == (3, 0)
