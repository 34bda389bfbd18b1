"""Envs in which nothing moves unless it is written. They compile no solver, which is most of an env's time to build."""

from unittest import mock

from warpenv import ManagerBasedEnv, physics


class FrozenSimulation(physics.Simulation):
    def steps(self, count, code, before, after):
        return [*before, *after]

    def sync(self):
        pass


def frozen_env(cfg):
    with mock.patch.object(physics, "Simulation", FrozenSimulation):
        return ManagerBasedEnv(cfg)
