"""Train `linear-roll` by random search, and print the argument for `sild run --controller`."""

import gymnasium
import numpy as np
from controllers.linear_roll import LinearRoll

ITERATION_COUNT = 30
EPISODE_SEED = 1


def compute_return(env, weights):
    observation, _ = env.reset(seed=EPISODE_SEED)
    total_reward, is_over = 0.0, False
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step([weights @ observation])
        total_reward += reward
        is_over = terminated or truncated
    return total_reward


def train_weights():
    env = gymnasium.make(
        "sild.gym:Cruise-v0", signals=LinearRoll.outputs, observations=LinearRoll.observations, duration="40s"
    )
    random, weights = np.random.default_rng(0), np.zeros(len(LinearRoll.observations))
    best_return = compute_return(env, weights)
    for _ in range(ITERATION_COUNT):
        candidate = weights + random.normal(0.0, 0.2, weights.size)
        if (candidate_return := compute_return(env, candidate)) > best_return:
            weights, best_return = candidate, candidate_return
    return weights


if __name__ == "__main__":
    print(f"{LinearRoll.name}:weights={','.join(f'{weight:.4f}' for weight in train_weights())}")
