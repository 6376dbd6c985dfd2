"""PPO learns from each batch once it is gathered, and then drops it."""

from sparring.trainers.gradients import GradientDescent
from sparring.trainers.ppo.learner import PPOLearner
from sparring.trainers.ppo.runner import PPORunner


class SelfPlayPPO(GradientDescent):
    runner_class = PPORunner
    learner_class = PPOLearner
