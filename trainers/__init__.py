"""RLlib algorithms on batched env runners, and the command that trains them as runs."""

from typing import TYPE_CHECKING

from sparring.core.lazy import lazy_exports

if TYPE_CHECKING:
    from sparring.trainers.run.exploit import exploit
    from sparring.trainers.run.export import export_onnx
    from sparring.trainers.run.launch import train
    from sparring.trainers.run.multi_seed import train_seeds
    from sparring.trainers.run.results import ExploitResult, Progress, SeedsResult, TrainResult
    from sparring.trainers.sweeps.launch import sweep
    from sparring.trainers.sweeps.results import SweepResult
else:
    __getattr__ = lazy_exports(
        {
            "exploit": "sparring.trainers.run.exploit",
            "ExploitResult": "sparring.trainers.run.results",
            "export_onnx": "sparring.trainers.run.export",
            "sweep": "sparring.trainers.sweeps.launch",
            "SweepResult": "sparring.trainers.sweeps.results",
            "train": "sparring.trainers.run.launch",
            "train_seeds": "sparring.trainers.run.multi_seed",
            "Progress": "sparring.trainers.run.results",
            "SeedsResult": "sparring.trainers.run.results",
            "TrainResult": "sparring.trainers.run.results",
        }
    )

__all__ = [
    "ExploitResult",
    "Progress",
    "SeedsResult",
    "SweepResult",
    "TrainResult",
    "exploit",
    "export_onnx",
    "sweep",
    "train",
    "train_seeds",
]
