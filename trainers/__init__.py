"""RLlib algorithms on batched runners, and the loop that trains them in a league."""

from sparring.trainers.launch import train
from sparring.trainers.results import Progress, SeedsResult, TrainResult
from sparring.trainers.seeds import train_seeds

__all__ = ["Progress", "SeedsResult", "TrainResult", "train", "train_seeds"]
