"""Seeded random robot files, each with a plain MJCF text that says what it has to mean."""

from types import SimpleNamespace

import numpy as np

NO_FLOOR = '<geom type="plane" size="0 0 1" friction="0 0 0" contype="-1" conaffinity="-1"/>'
"""What a file without a floor stands on."""

RIGID = 'solref="0.01 1" solimp="0.99 0.999"'
"""What a URDF's mimic joint is."""

UNSUPPORTED = {
    "speculative": '<option><flag speculative="enable"/></option>',
    "diagexact": '<option><flag diagexact="enable"/></option>',
    "viscosity": '<option viscosity="0.1"/>',
    "adhesion": '<worldbody><geom size=".1" pos="0 9 9" adhesion="1"/></worldbody>',
}


def text(*numbers):
    return " ".join(f"{number:.4g}" for number in np.hstack(numbers))


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, low, high, size=None):
        return self.rng.uniform(low, high, size)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, chance, what):
        return what if self.rng.random() < chance else ""

    def surface(self):
        return " ".join(
            [
                self.maybe(0.7, f'friction="{text(self(0.15, 1.5), self(0.005, 0.03), self(0.001, 0.004))}"'),
                self.maybe(0.4, f'condim="{self.pick(1, 3, 4, 6)}"'),
                self.maybe(0.3, f'priority="{self.pick(-1, 1, 2)}"'),
                self.maybe(0.3, f'solref="{text(self(0.01, 0.05), self(0.7, 1.5))}"'),
                self.maybe(0.3, f'solimp="{text(self(0.6, 0.85), self(0.86, 0.95), self(0.001, 0.02))}"'),
                self.maybe(0.2, f'margin="{text(self(0, 0.01))}"'),
                self.maybe(0.3, f'contype="{self.pick(0, 1, 2, 3)}" conaffinity="{self.pick(0, 1, 2, 3)}"'),
            ]
        )

    def actuator(self, target, is_tendon=False):
        gear = self.maybe(0.4, f'gear="{self.pick(2, -1.5, 0.5)}"')
        filtered = self.maybe(0.3, f'dyntype="{self.pick("filter", "filterexact")}" dynprm="{text(self(0.01, 0.1))}"')
        filtered += self.maybe(0.3 * bool(filtered), ' actearly="true"')
        kp, kv, reach, offset = self(2, 10), self(0.05, 0.3), self(0.2, 2), self.pick(0, 0, 1.5)
        kinds = [f'gainprm="{text(self(0.5, 2))}"', f'biastype="affine" gainprm="{kp}" biasprm="{offset} {-kp} {-kv}"']
        kinds += [] if is_tendon else [f'biastype="affine" gainprm="{kv}" biasprm="0 0 {-kv}"']
        kind = self.pick(*kinds)
        bounds = self.maybe(0.6, f'ctrlrange="{text(-reach * self.pick(1, 0.3 if "bias" in kind else 1), reach)}"')
        return f"<general {target} {gear} {filtered} {kind} {bounds}/>"


def mjcf(draw, x, options):
    """A robot around `x`, with scenery before it, and maybe a loose ball."""
    height, has_floor = draw.pick(0, 0, -0.3, 0.2), draw(0, 1) < 0.75
    height *= has_floor
    joints, geoms, count = [], [], int(draw(2, 6))
    body_names = ["body_3", "body_5", *(f"link{k}" for k in range(count))]

    def link(k):
        if k == count:
            return ""
        axes = ""
        for _ in range(draw.pick(1, 1, 1, 2, 0) if k else 0):
            name, kind = draw.pick(f"j{len(joints)}", f"joint_{len(joints) + 1}", ""), draw.pick("hinge", "slide")
            low, scale = draw(-1, 0.3), 1 if kind == "hinge" else 0.1
            limits = draw.maybe(0.6, f'range="{text(np.array([low, low + draw(0.3, 1.5)]) * scale)}"')
            extras = draw.maybe(0.2, 'ref="0.02"') + draw.maybe(0.3, ' stiffness="2" springref="0.1"')
            extras += draw.maybe(0.4, ' damping="0.2"') + draw.maybe(0.2, ' frictionloss="0.1"')
            extras += draw.maybe(0.2, ' actuatorgravcomp="true"') + draw.maybe(0.2, ' actuatorfrcrange="-1.5 1.5"')
            label = f'name="{name}"' if name else ""
            axes += f'<joint {label} type="{kind}" axis="{text(draw(-1, 1, 3))}" armature=".03" {limits} {extras}/>'
            joints.append(name)
        geoms.append(f"g{k}")
        shape = draw.pick('size=".08"', f'type="capsule" size=".06 .07" euler="{text(draw(-2, 2, 3))}"')
        place = text([x, 0, height + 0.075] if k == 0 else [*draw(-0.11, 0.11, 2), draw(-0.005, 0.02)])
        free = draw.maybe(0.7 * (k == 0), "<freejoint/>") or '<joint axis="0 1 0" pos=".05 0 0"/>' * (k == 0)
        if k == 0 and "free" not in free:
            joints.append("")
        label = draw.maybe(0.7 if k else 1, f'name="{body_names[k]}"')
        gravcomp = draw.maybe(0.3, f'gravcomp="{draw.pick(1, 0.5)}"')
        geom = f'<geom name="g{k}" {shape} density="600" {draw.surface()}/>'
        return f'<body {label} pos="{place}" {gravcomp}>{free}{axes}{geom}{link(k + 1)}</body>'

    robot = link(0)
    floor = f'<geom name="floor" type="plane" size="0 0 1" pos="0 0 {{}}" {draw.surface()}/>'
    floor = draw.pick(floor.format(height), f'<body pos="0 0 {height - 1}">{floor.format(1)}</body>') * has_floor
    scenery = draw.maybe(0.4, f'<body mocap="true" pos="{x} 0 2"><geom size=".1" contype="0" conaffinity="0"/></body>')
    rock = f'<geom size=".1" pos="{text(x + draw(-0.1, 0.1), 0.16, height + 0.03)}" {draw.surface()}/>'
    scenery += draw.pick("", rock, f"<body>{rock}</body>")
    ball = f'<body pos="{text(x, -0.15, height + 0.078)}"><freejoint/><geom size=".08" {draw.surface()}/></body>'
    ball = draw.maybe(0.3, ball)

    named, more, actuators = [name for name in joints if name], "", ""
    if len(named) > 1 and draw(0, 1) < 0.5:
        first, second = named.pop(), named.pop()
        if draw(0, 1) < 0.6:
            terms = f'<joint joint="{first}" coef="1"/><joint joint="{second}" coef="-0.7"/>'
            more += f'<tendon><fixed name="cord" damping="{draw.pick(0, 0, 0.1)}">{terms}</fixed></tendon>'
            actuators += draw.actuator('tendon="cord"', is_tendon=True)
            named += [first] * (draw(0, 1) < 0.5)
        else:
            more += f'<equality><joint joint1="{first}" joint2="{second}" polycoef="0.02 -0.5"/></equality>'
    actuators += "".join(draw.maybe(0.8, draw.actuator(f'joint="{name}"')) for name in named)
    pair = f'<pair geom1="floor" geom2="{draw.pick(*geoms)}" friction=".3 .3" solref=".015 1" margin=".004"/>'
    more += f"<contact>{draw.maybe(0.3 * has_floor, pair)}"
    more += draw.maybe(0.2, f'<pair geom1="g0" geom2="{geoms[-1]}" condim="3" friction=".4 .4"/>') + "</contact>"
    flags = ["filterparent", "limit", "spring", "damper", "clampctrl", "frictionloss", "equality", "constraint"]
    flag = draw.maybe(0.4, f'{draw.pick(*flags)}="disable"')
    more += f"<option {options}><flag {flag}/></option>"
    refused = draw.maybe(0.04, draw.pick(*UNSUPPORTED))
    more += f"<actuator>{actuators}</actuator>{UNSUPPORTED.get(refused, '')}"
    if not actuators:  # MuJoCo then compensates nothing, whereas an env gives every joint an actuator.
        robot = robot.replace(' actuatorgravcomp="true"', "")
    whole = f'<mujoco><compiler angle="radian"/><worldbody>{{}}{scenery}{ball}{robot}</worldbody>{more}</mujoco>'
    if not has_floor:  # `NO_FLOOR` would outrank them.
        whole = whole.replace('priority="-1"', "")
    return SimpleNamespace(
        suffix="xml",
        text=whole.format(floor),
        meaning=whole.format(floor or NO_FLOOR),
        floor=height if has_floor else None,
        root=body_names[0],
        has_rival=bool(ball) and not actuators,
        refused=refused,
        pos=None,
    )


def urdf(draw, x, options):
    """A chain of balls, with the limits left out or odd in the ways that the specification allows."""
    links, bodies, gears, count, floats = "", "", "", int(draw(2, 6)), draw(0, 1) < 0.6
    for k in range(count):
        mass, moments, offset = draw(0.5, 2), draw(0.02, 0.03, 3), text(draw(-0.02, 0.02, 3))
        inertia = " ".join(f'i{a}{a}="{moment}"' for a, moment in zip("xyz", moments, strict=True))
        links += f"""<link name="l{k}"><collision><geometry><sphere radius="0.06"/></geometry></collision><inertial>
            <origin xyz="{offset}"/><mass value="{mass}"/>
            <inertia {inertia} ixy="0" ixz="0" iyz="0"/></inertial></link>"""
        inside = f'<inertial pos="{offset}" mass="{mass}" diaginertia="{text(moments)}"/><geom size=".06"/>'
        if k == 0:
            bodies += f'<body name="l0" pos="{x} 0 {0.059 if floats else 1}">{"<freejoint/>" * floats}{inside}'
            continue
        kind, axis, place = draw.pick("revolute", "prismatic", "continuous"), text(draw(-1, 1, 3)), "0.3 0 0.001"
        limits = draw.pick(
            {"lower": -0.02, "upper": 0.03}, {"upper": 0.02}, {"lower": -0.02}, {"lower": 0.01, "upper": 0.03}
        )
        given, effort = " ".join(f'{key}="{value}"' for key, value in limits.items()), draw.pick(0.5, 20)
        mimics = k > 1 and kind == "continuous" and draw(0, 1) < 0.6
        links += f"""<joint name="j{k}" type="{kind}"><parent link="l{k - 1}"/><child link="l{k}"/>
            <origin xyz="{place}"/><axis xyz="{axis}"/><limit {given} effort="{effort}" velocity="1000"/>
            <dynamics damping="0.1"/>{f'<mimic joint="j{k - 1}" multiplier="-1" offset="0.1"/>' * mimics}</joint>"""
        bounds = f'range="{limits.get("lower", 0)} {limits.get("upper", 0)}"' * (kind != "continuous")
        bodies += f"""<body name="l{k}" pos="{place}">{inside}<joint name="j{k}" axis="{axis}" {bounds} damping="0.1"
            type="{"slide" if kind == "prismatic" else "hinge"}" actuatorfrcrange="{-effort} {effort}"/>"""
        gears += f'<joint joint1="j{k}" joint2="j{k - 1}" polycoef="0.1 -1" {RIGID}/>' * mimics
    motors = "".join(f'<motor joint="j{k}"/>' for k in range(1, count))
    return SimpleNamespace(
        suffix="urdf",
        text=f'<robot name="r">{links}</robot>',
        meaning=f"""<mujoco><compiler angle="radian"/><option {options}/><equality>{gears}</equality>
            <worldbody>{NO_FLOOR}{bodies}{"</body>" * count}</worldbody><actuator>{motors}</actuator></mujoco>""",
        floor=None,
        root="l0",
        has_rival=False,
        refused="",
        pos=(x, 0, 0.059 if floats else 1),
        fixed_base=not floats,
    )


def scene(seed):
    """Two or three files, far apart. One of them is MJCF, and so has the options that all are to follow."""
    draw = Draw(seed)
    options = draw.maybe(0.4, f'gravity="{text(draw(-2, 2, 2), draw(-12, -2))}"')
    options += draw.maybe(0.3, ' cone="elliptic"') + draw.maybe(0.3, ' impratio="3"')
    makers = draw.rng.permutation([mjcf, draw.pick(mjcf, urdf), *draw.pick([], [mjcf], [urdf])])
    return [make(draw, 4.0 * place, options) for place, make in enumerate(makers)]
