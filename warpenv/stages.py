"""The step, as a list of stages. It is put together once, and compiled to a few kernels and one CUDA graph."""

import functools
import os
from typing import Any

import torch
import warp as wp

from warpenv import physics
from warpenv.assets.checks import check_members
from warpenv.assets.constraints import satisfy
from warpenv.assets.members import Member, load_members, shapes_in_version_1
from warpenv.assets.scene import Scene
from warpenv.config import EnvCfg
from warpenv.core.codegen import Code, block
from warpenv.core.config import blame
from warpenv.core.names import Named
from warpenv.core.program import Host, Inline, Op, Program, together, when
from warpenv.core.store import Store
from warpenv.managers.actions import ActionManager
from warpenv.managers.commands import CommandManager
from warpenv.managers.context import Context
from warpenv.managers.curriculum import Curriculum
from warpenv.managers.episodes import Episodes
from warpenv.managers.events import EventManager
from warpenv.managers.observations import GroupManager
from warpenv.managers.outputs import Packing
from warpenv.managers.states import States
from warpenv.physics.stepping.meetings import Partners
from warpenv.sensors import SENSORS, ContactSensorCfg, JointWrenchSensorCfg
from warpenv.sensors.ray_caster import NO_SLANT, NO_TARGETS
from warpenv.sensors.sensor import Rig
from warpenv.terrain import Terrain
from warpenv.terrain.rays import NO_TERRAIN


class Stages:
    """Everything that a task is made of. The env is a subclass, and torch terms get it as their first argument."""

    def __init__(self, cfg: EnvCfg, device: torch.device) -> None:
        self._code = code = Code(cfg.num_envs, device)
        self._store = store = Store(code)
        self.cfg = cfg
        with blame("terrain"):
            self.terrain = Terrain(cfg.terrain, str(device)) if cfg.terrain else None
        code.preambles |= {NO_TARGETS, NO_SLANT, self.terrain.preamble if self.terrain else NO_TERRAIN}
        members, motors = load_members(cfg.scene)
        check_members(members, motors, cfg.ground, cfg.dt)
        _check_memory(members, cfg.num_envs, device)
        parts, poses = [member.part for member in members], [(member.cfg.pos, member.cfg.rot) for member in members]
        built = physics.build_scene(
            parts,
            poses,
            worlds=cfg.num_envs,
            ground=cfg.ground,
            gravity=cfg.gravity,
            device=str(device),
            terrain=self.terrain,
            cone=cfg.cone,
            impratio=cfg.impratio,
        )
        self._options, self._old_shapes = built.options, shapes_in_version_1(members, built.shape_origins)
        kinds = {type(sensor) for sensor in cfg.sensors.values()}
        partners = [sensor.needs for sensor in cfg.sensors.values() if isinstance(sensor, ContactSensorCfg)]
        needs: dict[str, Any] = {
            "partners": max(partners, default=Partners.NONE),
            "joint_wrenches": JointWrenchSensorCfg in kinds,
            "contact_forces": ContactSensorCfg in kinds,
        }
        self.sim = physics.Simulation(built.model, cfg.solver, cfg.dt, max_contacts=cfg.max_contacts, **needs)
        self.scene = Scene(cfg.scene, members, motors, built, self.sim, code, store)
        self._context = context = Context(self, self.scene, code, store, cfg.step_dt, cfg.episode_steps)

        self.state, self.tiles = States(cfg.state, self.scene, store), self.scene.tiles
        self.sensors = Named[Any]("sensor")
        for name, sensor in cfg.sensors.items():
            with blame(f"sensors.{name}"):
                if type(sensor) not in SENSORS:
                    raise TypeError(f"Expected one of {', '.join(kind.__name__ for kind in SENSORS)}, not {sensor!r}.")
                rig = Rig(self.scene, self.sim, code, store, cfg.decimation)
                context.provide(name, self.sensors.add(name, SENSORS[type(sensor)](name, sensor, rig)))
        before, after = self._around_physics()
        self.commands = CommandManager(cfg.commands, context)
        self.actions = ActionManager(cfg.actions, context, cfg.action_clip, built.per_world.dof)
        self._physics = self.sim.steps(cfg.decimation, code, [*self.actions.before_physics, *before], after)
        self._episodes = Episodes(cfg.terminations, cfg.rewards, cfg.metrics, context)
        self.terminations, self.rewards = self._episodes.terminations, self._episodes.rewards
        self.metrics, self.last_episode = self._episodes.metrics, self._episodes.last
        self.events = EventManager(cfg.events, context, self._episodes.ending)
        self._constraints = satisfy(self.scene, code, limits=self.events.may_break_limits)
        groups = {name: GroupManager(name, group, context) for name, group in cfg.observations.items()}
        self.observations = Named[GroupManager]("observation group", groups)

        self._packing = Packing(cfg.num_envs, {name: group.shape for name, group in groups.items()})
        self.outputs = self._packing.unpack(torch.zeros(self._packing.size, dtype=torch.float32, device=device))
        """The results of the last step, in buffers that the next one overwrites."""
        self._compile(cfg)

    def _around_physics(self) -> tuple[list[Inline], list[Inline]]:
        """Actuators and sensors. They are put together before any term, so that terms never recompile the solver."""
        sensors = self.sensors.values()
        before = [*self.scene.before_physics(), *(op for sensor in sensors for op in sensor.before_physics())]
        return before, together(op for sensor in sensors for op in sensor.after_physics())

    def _compile(self, cfg: EnvCfg) -> None:
        code, context = self._code, self._context
        resetting, done = context.resetting, wp.from_torch(self.outputs.done)
        counters = map(code.at, [context.steps, context.frame, context.shared.handle.episode_length])
        outcome = self._episodes.conclude(self.outputs, self.sim.overflow, self.sim.unconverged)
        self._curriculum = Curriculum(cfg.curriculum, context)
        reset = self._reset()

        step = [
            *together([*(Inline(f"{n} = {n} + 1") for n in counters), context.streams.advance(), self.actions.admit]),
            *self.actions.ops,
            Host(self.sim.sync, "the solver's update of its model"),
            *self._curriculum.ops,
            *self._physics,
            self.scene.check_state(lambda sound: context.health.unless(sound, "their physical state")),
            *outcome,
            *self._observe("final_obs", done),
            *self.events.on_end,
            Inline(f"{code.at(resetting)} = {code.at(done) if cfg.autoreset else False}"),
            *reset,
            *self.commands.each_step,
            *self.commands.updates,
            *self.events.each_step,
            *self._observe("obs", None),
        ]
        advance, updates = (
            when(code.at(resetting), ops) for ops in ([context.streams.advance()], self.commands.updates)
        )
        levels = [self.tiles.draw_levels(context.streams)] if self.tiles else []
        self._step = Program("step", code, step)
        self._restart = Program("reset", code, [*advance, *reset, *updates, *self._observe("obs", resetting)])
        self._schedule = Program("curriculum", code, self._curriculum.ops)
        self._on_seed = Program("startup", code, [*when(code.at(resetting), levels), *self.events.on_seed])
        self._on_full_seed = Program("startup", code, self.events.on_full_seed)

    def _reset(self) -> list[Op]:
        """Forget the episode, restore the default state, run the reset events, keep to constraints and the ground."""
        context, hooks = self._context, []
        for term in context.terms.values():
            with blame(term.label):
                hooks += term.on_reset()
        if self.sim.keeps_history:
            hooks.append(Host(functools.partial(self.sim.forget, wp.to_torch(context.resetting)), "the solver's reset"))
        resetting = self._code.at(context.resetting)
        return [
            *when(resetting, [*self._store.clear(), *self.scene.restore_defaults(context.streams)]),
            *self.events.on_reset,
            *when(resetting, self._constraints),
            *self.scene.refresh_bodies(),
            Inline(block(f"if {resetting}", f"{self._code.at(context.shared.handle.ended)} = False")),
            *when(resetting, self.tiles.settle() if self.tiles else []),
            *self.events.after_reset,
            *self.commands.on_reset,
            *hooks,
        ]

    def _observe(self, purpose: str, mask: wp.array | None) -> list[Op]:
        ops = [op for sensor in self.sensors.values() for op in sensor.before_observations(mask)]
        for name, group in self.observations.items():
            out = wp.from_torch(getattr(self.outputs, purpose)[name].flatten(1))
            ops += group.compute(self._store.add(f"{purpose}/{name}", out, episodic=False), mask, purpose)
        return ops


def _check_memory(members: list[Member], worlds: int, device: torch.device) -> None:
    """Refuse at once what would fail after minutes of building. The sizes are a little below those measured."""
    builders = [member.part.builder for member in members]
    arrays = worlds * sum(850 * b.body_count + 200 * b.joint_dof_count + 350 * b.shape_count for b in builders)
    # Newton's builder holds the whole model on the host, in lists that take twice the room of the arrays.
    places = {"host": (2 * arrays, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))}
    if device.type == "cuda":
        places[str(device)] = (arrays, torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device))
    for place, (needed, room) in places.items():
        if needed > room:
            raise ValueError(
                f"num_envs={worlds} needs over {needed / 2**30:.0f} GiB of {place} memory, "
                f"and there are {room / 2**30:.0f} GiB."
            )
