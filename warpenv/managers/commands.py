"""Commands: goals that are drawn at reset and on a timer, for the other terms to read."""

from collections.abc import Mapping
from typing import Any

import warp as wp

from warpenv.core.codegen import Code
from warpenv.core.mistakes import Alarm, Mistake, report
from warpenv.core.program import Op, each, when
from warpenv.core.read import return_type
from warpenv.core.view import components
from warpenv.managers.config import CommandTerm
from warpenv.managers.context import Context, Provider
from warpenv.managers.manager import Manager, TorchValues
from warpenv.managers.term import WarpTerm
from warpenv.managers.timer import Timer


@wp.struct
class Command:
    """A command inside a kernel."""

    value: wp.array2d[float]
    """One row per world."""
    steps_left: wp.array[int]
    """Until it is drawn again; 0 if it has no timer."""
    alarm: Alarm


@wp.func
def _for_term(command: Command, alarm: Alarm) -> Command:
    command.alarm = alarm
    return command


class _Source(Provider):
    def argument(self, code: Code, alarm: str, follows_writes: bool) -> str:
        return code.call(_for_term, self.handle, alarm)

    def explain(self, mistake: Mistake, number: int) -> Exception:
        return ValueError(f"It reads {number} numbers from a command of {self.handle.value.shape[1]}.")


@wp.func
def _holds(command: Command, count: int) -> bool:
    if command.value.shape[1] < count:
        report(command.alarm, Mistake.SHORT_COMMAND, count)
        return False
    return True


@wp.func
def command_vec3(command: Command, w: int) -> wp.vec3:
    """The first three numbers: a position, or (vx, vy, yaw rate)."""
    if not _holds(command, 3):
        return wp.vec3()
    return wp.vec3(command.value[w, 0], command.value[w, 1], command.value[w, 2])


@wp.func
def command_pose(command: Command, w: int) -> wp.transform:
    if not _holds(command, 7):
        return wp.transform_identity()
    turn = wp.quat(command.value[w, 3], command.value[w, 4], command.value[w, 5], command.value[w, 6])
    return wp.transform(command_vec3(command, w), turn)


class CommandManager(Manager):
    """`env.commands[name].value` is the current command, of shape (envs, size).

    `on_reset` draws for the resetting worlds, `each_step` for those whose timer runs out. `updates` runs the hooks.
    """

    def __init__(self, cfgs: Mapping[str, Any], context: Context) -> None:
        super().__init__("commands", cfgs, CommandTerm, context)
        self._torch = TorchValues(self, scalar=False)
        self.on_reset: list[Op] = list(self._torch.ops)
        self.each_step: list[Op] = list(self._torch.ops)
        self.updates: list[Op] = []
        self.for_each_term(self._build)

    def _build(self, term: Any) -> list[Op]:
        code, context = self.code, self.context
        if term.kind:
            raise TypeError("A command is drawn once per world, so its function takes no element.")
        size = term.result_size() if isinstance(term, WarpTerm) else self._torch.sizes[term.label]
        handle = Command()
        handle.value = context.store.zeros(f"{term.label}/value", size)
        handle.steps_left = wp.zeros_like(context.frame)
        term.buffer = wp.to_torch(handle.value)
        context.provide(term.label.partition(".")[2], _Source(handle, {"component": {str(n): n for n in range(size)}}))

        def assign(call: str) -> list[Op]:
            result = code.local()
            parts = [f"{result}[{n}]" for n in range(size)] if components(return_type(term.cfg.func)) else [result]
            stores = (f"{code.at(handle.value, n)} = float({part})" for n, part in enumerate(parts))
            return term.each(f"{result} = {call}", *stores)

        def draw() -> list[Op]:
            if isinstance(term, WarpTerm):
                return assign(term.call())
            return [each(size, f"{code.at(handle.value, 'k')} = {self._torch.source(term, 'k')}")]

        self.on_reset += when(code.at(context.resetting), draw())
        if term.cfg.resampling_time_range is not None:
            timer = Timer(term, "resampling_time_range", context)
            handle.steps_left = timer.left
            self.on_reset += when(code.at(context.resetting), [timer.restart()])
            self.each_step += [timer.tick(skip_resetting=True), *when(code.at(timer.fired), draw())]
        if isinstance(term, WarpTerm) and (hook := term.hook("update")):
            parts = [code.at(handle.value, n) for n in range(size)]
            current = code.call(hook.input_types["value"], *parts) if size > 1 else parts[0]
            self.updates += assign(term.call(hook, value=current))
        return []
