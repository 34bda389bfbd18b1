"""The records that the kernels read and write. Units are SI.

A link is a body with a joint that moves, together with the bodies that are welded to it. Its frame is the child side of
that joint. Links are ordered by depth, those with a free joint first. Link -1 is the world, with all that is welded to
it.

A link's degrees of freedom (DOFs) are up to three slides, and then up to three hinges or a ball. A free joint is three
slides and a ball. DOFs keep the model's numbers. A coordinate is a DOF or, numbered after them, a tendon.
"""
