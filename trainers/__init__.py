"""RLlib algorithms on batched runners, and the loop that trains them in a league."""

from sparring.trainers.launch import train
from sparring.trainers.results import Progress, TrainResult

__all__ = ["Progress", "TrainResult", "train"]
