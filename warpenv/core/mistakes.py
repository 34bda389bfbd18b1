"""What a term can get wrong that shows only while its kernel runs, and how the kernel tells the host."""

import enum

import warp as wp


class Mistake(enum.IntEnum):
    NO_BODY = 1
    NO_JOINT = 2
    NO_TENDON = 3
    NOT_SENSED = 4
    NOT_FREE = 5
    NOT_MOCAP = 6
    NO_SERVO = 7
    HIDDEN_CALL = 8
    SHORT_COMMAND = 9
    NO_MOTOR = 10
    NO_SITE = 11
    SITE_NOT_SENSED = 12
    NO_PARTNER = 13


@wp.struct
class Alarm:
    """The place in host memory for the mistakes made with one argument of one term."""

    slots: wp.array2d[int]
    """One row. Its first entry says that there is something to read."""
    at: int


@wp.func
def alarm_at(slots: wp.array2d[int], at: int) -> Alarm:
    return Alarm(slots, at)  # type: ignore[call-arg]


@wp.func
def report(alarm: Alarm, mistake: int, number: int) -> None:
    alarm.slots[0, alarm.at + 1] = number
    alarm.slots[0, alarm.at] = mistake
    alarm.slots[0, 0] = 1
