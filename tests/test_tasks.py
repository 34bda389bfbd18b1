"""The shipped tasks against the torch reference, and through Gymnasium."""

import collections
import math

import gymnasium as gym
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from recording import assert_close, assert_rows_close, host, recording_env
from reference import tasks
from reference.rotations import matrix

import warpenv
from warpenv.envs.robots import ROBOTS
from warpenv.managers import ObservationGroup

WORLDS = 32

# The observation shapes, the action size, the control period and the episode's steps.
SIZES = {
    "Cartpole": ((4,), 1, 1 / 60, 300),
    "CartpoleDepth": ({"policy": (3, 32, 64), "critic": (4,)}, 1, 1 / 60, 300),
    "Ant": ((60,), 8, 1 / 60, 960),
    "Humanoid": ((87,), 21, 1 / 60, 960),
    "Go2Flat": ((48,), 12, 0.02, 1000),
    "Go2Rough": ((235,), 12, 0.02, 1000),
    "G1Flat": ({"policy": (99,), "critic": (111,)}, 29, 0.02, 1000),
    "G1Rough": ({"policy": (286,), "critic": (298,)}, 29, 0.02, 1000),
    "Reach": ((25,), 6, 1 / 30, 360),
    "Hover": ((12,), 4, 0.02, 500),
    "Push": ((19,), 4, 0.05, 80),
    "Lift": ((46,), 7, 0.02, 250),
    "Reorient": ({"policy": (57,), "critic": (113,)}, 16, 0.05, 1000),
}


class Comparison:
    """Steps an env, and holds all that it returns against the reference. `seen` counts what the rollout reached."""

    def __init__(self, name, device, history=0, worlds=WORLDS):
        cfg = warpenv.make_cfg(name, num_envs=worlds, device=device)
        if history:
            cfg.observations["history"] = ObservationGroup(cfg.observations["policy"].terms, history_length=history)
        self.env, self.task = recording_env(cfg), getattr(tasks, name)(ROBOTS, worlds)
        self.state, self.history = self.task.state, tasks.History(history) if history else None
        self.seen, self.starts = collections.Counter(), collections.defaultdict(list)
        self.random = torch.Generator().manual_seed(0)

    def without_noise(self):
        for term in self.env.observations["policy"].values():
            if term.cfg.noise:
                term.set(noise=(0.0, 0.0))
        return self

    def reset(self, steps_left):
        """The episodes have from 1 to `steps_left` steps to go."""
        obs, _ = self.env.reset(seed=1)
        self.state.action = torch.zeros(self.env.action_space.shape, dtype=torch.float64)
        self._begin(torch.ones(self.env.num_envs, dtype=torch.bool), obs)
        left = torch.randint(1, steps_left + 1, (self.env.num_envs,), generator=self.random)
        self.env.episode_length_buf = self.state.length = self.state.episode_steps - left

    def random_action(self, std):
        return std * torch.randn(self.env.action_space.shape, generator=self.random)

    def step(self, action):
        env, task, s = self.env, self.task, self.state
        obs, reward, terminated, truncated, info = env.step(action.to(env.device))
        ticks, action = env.sim.ticks(), host(action)
        self._check_drives(action.clamp(-10, 10), ticks[0])
        flags, paid = task.step(action, ticks)
        assert (list(flags), list(paid)) == (list(env.terminations), list(env.rewards))
        for name, flag in flags.items():
            assert torch.equal(env.terminations[name].value.cpu(), flag), name
        for name, value in paid.items():
            assert_close(env.rewards[name].value / s.step_dt, value, name)
        assert_close(reward, s.step_dt * sum(paid.values()), "reward")
        done = s.terminated | s.truncated
        for actual, expected in [(terminated, s.terminated), (truncated, s.truncated), (info["_final_obs"], done)]:
            assert torch.equal(actual.cpu(), expected)
        self.seen.update({name: int(value.count_nonzero()) for name, value in (paid | flags).items()})
        self._check_observations(info["final_obs"], rows=done, fresh=torch.zeros_like(done))
        self._begin(done, obs)

    def _check_drives(self, action, raw):
        """The solver adds its own drives, within their limit, to the force that it is given."""
        task, sim, joints = self.task, self.env.sim, slice(-len(self.state.joint_names), None)
        stiffness, damping, limit = task.gains
        assert_close(sim.rows(sim.model.joint_target_ke)[:, joints], stiffness, "stiffness")
        assert_close(sim.rows(sim.model.joint_target_kd)[:, joints], damping, "damping")
        position, velocity, force = (raw[key][:, joints] for key in ["joint_target_q", "joint_target_qd", "joint_f"])
        assert_close(position, task.position_target(action), "position target")
        effort = force + task.drive(position, velocity).clamp(-limit, limit)
        assert_rows_close(effort, task.effort(action), "effort", 1e-4)

    def _begin(self, done, obs):
        self.state.reset(done, self.env.sim.now())
        for command in self.env.commands.values():
            self.state.command = host(command.value)
        for name in self.task.start:
            self.starts[name].append(getattr(self.state, name)[done])
        frames = self._check_observations(obs, rows=torch.ones_like(done), fresh=done)
        if self.history:
            self.history.frames = frames

    def _check_observations(self, obs, rows, fresh):
        terms = self.task.observe(self.state)
        self._check_terms(obs["policy"] if self.history else obs, terms, rows)
        if self.history:
            frames = self.history.with_frame(terms, fresh)
            self._check_terms(obs["history"], frames, rows)
            return frames

    def _check_terms(self, obs, terms, rows):
        terms = [tasks.flatten(term)[rows] for term in terms]
        for n, actual in enumerate(host(obs)[rows].split([term.shape[1] for term in terms], -1)):
            assert_rows_close(actual, terms[n], f"observation term {n}")

    def finish(self):
        """Every term was active at some point, and the episodes' starts fill their ranges."""
        assert min(self.seen.values()) > 0, self.seen
        for name, (low, high) in self.task.start.items():
            starts, slack = torch.cat(self.starts[name]), 0.3 * (high - low) + 1e-6
            assert ((starts >= low - 1e-6) & (starts <= high + 1e-6)).all(), name
            assert ((starts.amin(0) <= low + slack) & (starts.amax(0) >= high - slack)).all(), name
        self.env.close()


@pytest.mark.parametrize(("name", "history", "std"), [("Cartpole", 3, 4.0), ("Ant", 3, 1.5), ("Humanoid", 0, 0.7)])
def test_rollouts_match_the_reference(name, history, std, device):
    run = Comparison(name, device, history)
    run.reset(steps_left=100)
    if name == "Ant":  # It hardly falls by itself.
        on_its_back = torch.tensor([[0.0, 0.0, 0.6, 1.0, 0.0, 0.0, 0.0]] * 8, device=device)
        run.env.scene["robot"].write_root_pose_to_sim(on_its_back, env_ids=range(8))
        run.state.load(run.env.sim.now())
    lean = run.random_action(std / 2)
    for _ in range(120):
        run.step(lean + run.random_action(std))
    run.finish()


def test_go2_rollouts_match_the_reference(device):
    run = Comparison("Go2Flat", device).without_noise()
    env, s = run.env, run.state
    env.events["push"].set(interval_range_s=(0.3, 0.5))
    env.commands["base_velocity"].set(rel_standing_envs=0.2)
    run.reset(steps_left=100)
    lean = run.random_action(2.0)
    for _ in range(120):
        before = s.command
        run.step(lean + run.random_action(2.0))
        old, stands = s.length > 0, (s.command == 0).all(-1)
        goal = host(env.snapshot().rows["commands.base_velocity/state_heading"])
        assert_close(s.command[:, 2], run.task.steer(goal) * ~stands, "yaw rate")
        assert torch.equal(s.command[old, :2], before[old, :2]) and s.command.abs().max() <= 1
        push = (env.sim.now()["joint_qd"] - env.sim.ticks()[-1]["joint_qd"])[old]
        assert push[:, :2].abs().max() <= 0.5 + 1e-5 and push[:, 2:].abs().max() < 1e-5
        run.seen.update(stands=int(stands.sum()), pushes=int((push.abs() > 0.1).sum()))
    run.finish()


def test_reach_rollouts_match_the_reference(device):
    run = Comparison("Reach", device).without_noise()
    env, s = run.env, run.state
    run.reset(steps_left=200)
    env.common_step_counter = run.task.total_steps = 4450
    age = torch.zeros(WORLDS, dtype=torch.int64)
    for step in range(150):
        if step == 140:  # Goals at the flange: random actions would never get there.
            s.command[:8] = torch.cat([s.body_pos[:8, -1], s.body_quat[:8, -1]], -1).float()
            env.commands["ee_pose"].value.copy_(s.command)
        before = s.command
        run.step(run.random_action(0.5) if step < 60 else torch.zeros(WORLDS, 6))
        age = (age + 1) * (s.length > 0)
        drawn = age % run.task.command_steps == 0
        assert torch.equal((s.command != before).any(-1), drawn)
        goals = s.command[drawn]
        assert ((goals[:, :3] - torch.tensor([0.5, 0.0, 0.325])).abs() <= torch.tensor([0.15, 0.2, 0.175])).all()
        assert_close(matrix(goals[:, 3:])[:, :, 0], [0.0, 0.0, -1.0], "the flange points down")
        run.seen.update(redrawn=int((drawn & (age > 0)).sum()))
    run.finish()


@pytest.mark.parametrize("name", ["Go2Flat", "Reach"])
def test_observation_noise_is_uniform_within_its_bounds(name, device):
    run = Comparison(name, device, worlds=2048)
    env, s, bounds = run.env, run.state, torch.tensor(run.task.noise, dtype=torch.float64)
    obs, _ = env.reset(seed=0)
    s.load(env.sim.now())
    s.action, s.command = torch.zeros(env.action_space.shape), host(next(iter(env.commands.values())).value)
    noise = host(obs) - tasks.flatten(*run.task.observe(s))
    assert (noise.abs() <= bounds + 1e-5).all()
    unit = noise[:, bounds > 0] / bounds[bounds > 0]
    assert unit.mean(0).abs().max() < 0.06 and (unit.std(0) - 1 / math.sqrt(3)).abs().max() < 0.03
    assert (unit.T.corrcoef() - torch.eye(unit.shape[1])).abs().max() < 0.12


def test_go2_draws_the_mass_and_centre_of_its_base_only(device):
    env = gym.make_vec("WarpEnv/Go2Flat-v0", num_envs=2048, device=device, seed=0)
    data = env.scene["robot"].data
    mass, com = host(data.body_mass.torch), host(data.body_com_pos_b.torch)
    assert (mass[:, 1:] == mass[0, 1:]).all() and (com[:, 1:] == com[0, 1:]).all()
    shift = (com[:, 0] - torch.tensor([0.021112, 0, -0.005366])) / torch.tensor([0.05, 0.05, 0.01])
    unit = tasks.flatten((mass[:, 0] / 6.921).log() / math.log(1.25), shift)
    assert 0.99 < unit.abs().amax(0).min() <= unit.abs().max() < 1.0001 and unit.mean(0).abs().max() < 0.05


@pytest.mark.filterwarnings("ignore:.*(Box observation space|For Box action spaces)")
@pytest.mark.parametrize("name", ["Cartpole", "Ant"])
def test_a_single_env_passes_the_gymnasium_checker(name, device):
    env = gym.make(f"WarpEnv/{name}-v0", device=device)
    check_env(env)
    assert env.reset(seed=0)[0].shape == SIZES[name][0]
    env.close()


@pytest.mark.parametrize("name", SIZES)
def test_every_task_has_its_sizes_and_steps_finitely(name, device):
    shapes, actions, period, steps = SIZES[name]
    env = gym.make_vec(f"WarpEnv/{name}-v0", num_envs=4, device=device)
    assert (env.single_action_space.shape, env.max_episode_length) == ((actions,), steps)
    assert env.step_dt == pytest.approx(period)
    if name.startswith("G1"):
        assert [term.label for term in env.unwrapped._torch_terms] == []
    env.reset(seed=0)
    env.episode_length_buf = steps - torch.tensor([3, 6, 9, 12])
    random = torch.Generator().manual_seed(0)
    for _ in range(15):
        obs, reward, *_ = env.step(torch.randn(4, actions, generator=random))
        groups = [(obs[group], shapes[group]) for group in shapes] if isinstance(obs, dict) else [(obs, shapes)]
        assert all(values.shape == (4, *shape) and values.isfinite().all() for values, shape in groups)
        assert reward.shape == (4,) and reward.isfinite().all()
    log = env.read_log()
    assert log["Episode/count"] >= 4 and log["Diverged/count"] == log["Overflow/count"] == 0
    env.close()


def rollout(env, seed, actions):
    """All outputs of the first five worlds."""
    outputs = [env.reset(seed=seed)[0]]
    env.episode_length_buf = env.max_episode_length - 10 - 5 * torch.arange(env.num_envs)
    for action in actions:
        obs, reward, terminated, truncated, info = env.step(action[: env.num_envs])
        outputs += [obs, reward, terminated, truncated, info["final_obs"] * info["_final_obs"][:, None]]
    return tasks.flatten(*(host(output[:5]) for output in outputs))


@pytest.mark.parametrize("name", ["Ant", "Go2Flat"])
@pytest.mark.optimised
def test_a_seed_fixes_each_world_to_the_bit_whatever_the_env_count(name, device):
    few, many = (gym.make_vec(f"WarpEnv/{name}-v0", num_envs=count, device=device) for count in (5, 67))
    actions = torch.randn(80, *many.action_space.shape, generator=torch.Generator().manual_seed(0))
    first = rollout(few, 7, actions)
    assert (rollout(few, 8, actions) != first).any(-1).all()
    assert torch.equal(rollout(few, 7, actions), first)
    assert torch.equal(rollout(many, 7, actions), first)
