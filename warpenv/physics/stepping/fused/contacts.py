"""From the points that `collision.py` found to MuJoCo's contact constraints, grouped into patches."""

# mypy: disable-error-code="call-arg"
import warp as wp

from warpenv.physics.stepping.fused.collision import pair_margin
from warpenv.physics.stepping.fused.cones import angular_part, both, linear_part
from warpenv.physics.stepping.fused.convex import CAPSULE
from warpenv.physics.stepping.fused.kinematics import frame_of
from warpenv.physics.stepping.fused.lanes import anywhere, barrier, tally
from warpenv.physics.stepping.fused.records.numbers import Material, vec5
from warpenv.physics.stepping.fused.records.scratch import Spin, Touch, item, memory_of, put
from warpenv.physics.stepping.fused.records.structure import POINTS_PER_PAIR
from warpenv.physics.stepping.fused.records.world import World
from warpenv.physics.stepping.fused.softness import damping_of, respond, stiffness_of
from warpenv.physics.stepping.fused.spatial import across, minus, motion_at, z_axis
from warpenv.physics.stepping.fused.warmstart import recall_contact


@wp.func(inline=True)
def _material(w: World, pair: int) -> Material:
    """That of an explicit pair, of the surface with the higher priority, or MuJoCo's blend of the two."""
    if w.explicit_count > 0 and w.explicit_of[pair] >= 0:
        return w.materials[w.explicit_of[pair]]
    a = w.surfaces[w.pairs[pair][0]]
    b = w.surfaces[w.pairs[pair][1]]
    material = Material()
    share = wp.where(a.priority == b.priority, 0.5, wp.where(b.priority > a.priority, 1.0, 0.0))
    material.softness.solref = a.softness.solref * (1.0 - share) + b.softness.solref * share
    material.softness.impedance = a.softness.impedance * (1.0 - share) + b.softness.impedance * share
    material.softness.curve = a.softness.curve * (1.0 - share) + b.softness.curve * share
    if share == 0.5 and wp.min(a.softness.solref[0], b.softness.solref[0]) <= 0.0:
        material.softness.solref = wp.min(a.softness.solref, b.softness.solref)
    mu = wp.max(wp.where(share < 1.0, a.friction, wp.vec3()), wp.where(share > 0.0, b.friction, wp.vec3()))
    material.friction = vec5(mu[0], mu[0], mu[1], mu[2], mu[2])
    material.condim = wp.max(wp.where(share < 1.0, a.condim, 1), wp.where(share > 0.0, b.condim, 1))
    return material


@wp.func(inline=True)
def _tangent(w: World, pair: int, normal: wp.vec3) -> wp.vec3:
    """MuJoCo lines the pyramid up with a capsule that lies on a plane."""
    shape = w.pairs[pair][1]
    if pair < w.plane_pairs and w.shape_info[shape].kind == CAPSULE:
        axis = z_axis(w.frames[w.shape_info[shape].link].rotation * w.shapes[shape].pose.q)
        axis -= normal * wp.dot(normal, axis)
        if wp.length_sq(axis) > 1.0e-12:
            return wp.normalize(axis)
    return across(normal)


@wp.func(inline=True)
def _complete(w: World, k: int) -> None:
    """Give a contact its directions, stiffness, reference acceleration and first guess."""
    contact = item(w.contacts, k)
    pair, patch = contact.key // POINTS_PER_PAIR, item(w.patches, int(contact.patch))
    material = _material(w, pair)
    normal = contact.directions[0]
    first = frame_of(w, int(patch.links[0]))
    second = w.frames[int(patch.links[1])]
    if w.wants_touches:
        w.touches[k] = Touch(second.position + contact.arm, contact.gap + pair_margin(w, pair), normal, pair)
    contact.arm = contact.arm - patch.second_arm
    velocity = motion_at(second.velocity, patch.second_arm)
    if w.has_couplings:
        velocity = minus(velocity, motion_at(first.velocity, patch.first_arm))

    mu = vec5()
    for i in range(5):
        mu[i] = wp.where(i + 1 < material.condim, wp.max(material.friction[i], 1.0e-5), 0.0)
    scale = wp.where(material.condim > 1, mu[0] * mu[0] * (1.0 + mu[0] * mu[0]) / w.environment[0].impratio, 1.0)
    response = respond(material.softness, contact.gap, wp.where(w.elliptic, 1.0, 2.0 * scale), w.dt)
    rubbing = response.damping
    if w.elliptic and wp.length_sq(material.friction_solref) > 0.0:
        material.softness.solref = material.friction_solref
        rubbing = damping_of(material.softness, w.dt)
    invweight = w.body_weights[int(patch.bodies[1])][0]
    if w.has_couplings and int(patch.links[0]) >= 0:
        invweight += w.body_weights[int(patch.bodies[0])][0]

    tangent = _tangent(w, pair, normal)
    other, spin = wp.cross(normal, tangent), Spin()
    contact.directions = wp.matrix_from_rows(normal, tangent * mu[0], other * mu[1])
    spin.directions = wp.matrix_from_rows(normal * mu[2], tangent * mu[3], other * mu[4])
    speed = contact.directions * motion_at(velocity, contact.arm).linear
    approach = response.damping * speed[0] + response.spring * contact.gap
    contact.target = -wp.vec3(approach, rubbing * speed[1], rubbing * speed[2])
    spin.target = -rubbing * (spin.directions * velocity.angular)
    contact.stiffness = stiffness_of(response, invweight)
    contact.condim = wp.uint8(material.condim)
    guess = recall_contact(w, k, contact.key, both(contact.target, spin.target))
    contact.residual = linear_part(guess)
    spin.residual = angular_part(guess)
    put(w.contacts, k, contact)
    if w.dimensions > 3:
        put(w.spins, k, spin)


@wp.func(inline=True)
def _bodies(w: World, k: int) -> wp.vec2i:
    shapes = w.pairs[item(w.contacts, k).key // POINTS_PER_PAIR]
    return wp.vec2i(w.shape_info[shapes[0]].body, w.shape_info[shapes[1]].body)


@wp.func(inline=True)
def _start_patch(w: World, index: int, k: int) -> None:
    """Between moving links, a patch's point is its first contact."""
    contact, patches = item(w.contacts, k), memory_of(w.patches, index)
    shapes = w.pairs[contact.key // POINTS_PER_PAIR]
    a = w.shape_info[shapes[0]]
    b = w.shape_info[shapes[1]]
    point = wp.where(a.link < 0, wp.vec3(), contact.arm)
    patches[index].first_arm = point + (w.frames[b.link].position - frame_of(w, a.link).position)
    patches[index].links = wp.vec2s(wp.vec2i(a.link, b.link))
    patches[index].second_arm = point
    patches[index].bodies = wp.vec2s(wp.vec2i(a.body, b.body))


@wp.func(inline=True)
def build_contacts(w: World, found: int) -> wp.vec2i:
    """Complete the `found` contacts and start their `patches`. Returns how many of each there is room for."""
    room, contacts, patches, base = wp.min(found, w.max_contacts), int(0), int(w.tie_count), int(0)
    while anywhere(base < room):
        k, leads = base + w.lane, False
        if k < room:
            follows = k > 0 and _bodies(w, k) == _bodies(w, wp.max(k - 1, 0))
            leads = not follows
        leaders = tally(leads)
        patch = patches + leaders[0] + int(leads) - 1
        fits = k < room and patch < w.max_patches
        if fits:
            memory = memory_of(w.contacts, k)
            memory[k].patch = wp.int16(patch)
            memory[k].leads = wp.uint8(leads)
            if leads:
                _start_patch(w, patch, k)
        contacts += tally(fits)[1]
        patches += leaders[1]
        base += w.lanes
    barrier()
    for k in range(w.lane, contacts, w.lanes):
        _complete(w, k)
    if contacts < found:
        w.overflow[0] = 1
    if w.wants_touches:
        w.touch_count[0] = contacts
    return wp.vec2i(contacts, wp.min(patches, w.max_patches))


@wp.func(inline=True)
def chain_patches(w: World, count: int) -> bool:
    """Hang each patch against something static on its link. Returns whether any other is left."""
    couples = bool(False)
    for k in range(wp.where(w.lane == 0, count, 0)):
        patches = memory_of(w.patches, k)
        links = wp.vec2i(patches[k].links)
        couples = couples or links[0] >= 0
        if links[0] < 0:
            patches[k].next = w.links[links[1]].patch
            w.links[links[1]].patch = k
    return tally(couples)[1] > 0
