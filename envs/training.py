"""PPO settings of the shipped tasks: for each trainer, what differs from the defaults in `warpenv.rl.settings`."""

from typing import Any

Training = dict[str, dict[str, Any]]


def _networks(*hidden_dims: int, normalize: bool) -> dict[str, Any]:
    """Return rsl-rl's settings for an actor and a critic of the same shape."""
    return {model: {"hidden_dims": list(hidden_dims), "obs_normalization": normalize} for model in ("actor", "critic")}


CARTPOLE: Training = {
    "rsl-rl": {"max_iterations": 150, "num_steps_per_env": 16, **_networks(32, 32, normalize=False)},
    "skrl": {"max_iterations": 150, "rollouts": 16, "hidden_dims": [32, 32], "normalize": False, "learning_rate": 1e-3},
}

ANT: Training = {
    "rsl-rl": {
        "max_iterations": 500,
        "num_steps_per_env": 32,
        **_networks(400, 200, 100, normalize=False),
        "algorithm": {"learning_rate": 5e-4, "entropy_coef": 0.0},
    },
    "skrl": {"rollouts": 16, "learning_epochs": 4, "mini_batches": 2, "learning_rate": 1e-3, "entropy_loss_scale": 0.0},
}

HUMANOID: Training = {
    "rsl-rl": {
        "max_iterations": 1000,
        "num_steps_per_env": 32,
        **_networks(400, 200, 100, normalize=True),
        "algorithm": {"learning_rate": 5e-4, "entropy_coef": 0.0, "value_loss_coef": 2.0},
    },
    "skrl": {"max_iterations": 1000, "rollouts": 32, "hidden_dims": [400, 200, 100], "entropy_loss_scale": 0.0},
}

GO2: Training = {
    "rsl-rl": {"max_iterations": 600, **_networks(128, 128, 128, normalize=True), "algorithm": {"entropy_coef": 0.01}},
    "skrl": {"max_iterations": 600, "hidden_dims": [128, 128, 128], "entropy_loss_scale": 0.01},
}

GO2_ROUGH: Training = {
    "rsl-rl": {"max_iterations": 1500, **_networks(512, 256, 128, normalize=True), "algorithm": {"entropy_coef": 0.01}},
    "skrl": {"max_iterations": 1500, "hidden_dims": [512, 256, 128], "entropy_loss_scale": 0.01},
}

G1: Training = {
    "rsl-rl": {
        "max_iterations": 1000,
        **_networks(512, 256, 128, normalize=True),
        "algorithm": {"desired_kl": 0.02, "gamma": 0.98},
    },
    "skrl": {"max_iterations": 1500, "hidden_dims": [512, 256, 128], "entropy_loss_scale": 0.005, "init_std": 0.5},
}
# With a wider start, the penalty on the action rate outweighs all rewards, and the robot first learns to fall.
# Without the lower bound, the legs' noise dies out before it has found a step, and the robot only learns to stand.
G1["rsl-rl"]["actor"]["distribution_cfg"] = {"init_std": 0.5, "std_range": [0.35, 2.0]}

G1_ROUGH: Training = {trainer: settings | {"max_iterations": 3000} for trainer, settings in G1.items()}

REACH: Training = {
    "rsl-rl": {
        "max_iterations": 1000,
        **_networks(64, 64, normalize=False),
        "algorithm": {"entropy_coef": 0.01, "num_learning_epochs": 8},
    },
    "skrl": {"max_iterations": 1000, "hidden_dims": [64, 64], "entropy_loss_scale": 0.01},
}

HOVER: Training = {
    "rsl-rl": {"max_iterations": 300, **_networks(64, 64, normalize=True), "algorithm": {"entropy_coef": 0.0}},
    "skrl": {"max_iterations": 300, "hidden_dims": [64, 64], "entropy_loss_scale": 0.0},
}

PUSH: Training = {"rsl-rl": {"max_iterations": 300}, "skrl": {"max_iterations": 300}}

LIFT: Training = {
    "rsl-rl": {
        "max_iterations": 500,
        **_networks(128, 64, normalize=True),
        "algorithm": {"gamma": 0.98, "desired_kl": 0.02},
    },
    "skrl": {"max_iterations": 500, "hidden_dims": [128, 64], "discount_factor": 0.98},
}

REORIENT: Training = {
    "rsl-rl": {"max_iterations": 3000, "num_steps_per_env": 32, **_networks(512, 256, 128, normalize=True)},
    "skrl": {"max_iterations": 3000, "rollouts": 32, "hidden_dims": [512, 256, 128]},
}

CARTPOLE_DEPTH: Training = {
    "rsl-rl": {"max_iterations": 100, "num_steps_per_env": 16, "actor": {"distribution_cfg": {"init_std": 0.3}}},
    "skrl": {"rollouts": 16, "init_std": 0.3},
}
