"""The whole schema of a config: the common settings, and a section for each algorithm."""

import pkgutil
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import create_model, model_validator

from sparring.core.options import unflatten
from sparring.trainers.algorithms import ALGORITHMS
from sparring.trainers.config.hyperparameters import Hyperparameters
from sparring.trainers.config.settings import Settings

SECTIONS: dict[str, type[Hyperparameters]] = {
    name: pkgutil.resolve_name(path) for name, path in ALGORITHMS.items()
}
Values = dict[str, Any]
"""Settings by their dotted keys."""


class _Checked(Settings):
    @model_validator(mode="after")
    def _suit_the_algorithm(self) -> Self:
        for name, section in SECTIONS.items():
            if self.network.kind == section.exclusive_network and self.algorithm != name:
                raise ValueError(f"A {self.network.kind} network needs algorithm set to {name}")
        self.hyperparameters.check_settings(self)
        return self


_fields: dict[str, Any] = {name: (section, section()) for name, section in SECTIONS.items()}
_fields["algorithm"] = Literal[tuple(ALGORITHMS)], Settings.model_fields["algorithm"]
Schema: type[Settings] = create_model("Schema", __base__=_Checked, __module__=__name__, **_fields)
_HEADINGS = {key.rpartition(".")[0] for key in Schema.dotted_keys()} - {"", "phases"}


def resolve(values: Values) -> Settings:
    """Return validated settings, with defaults for the keys that are not given."""
    return Schema.read(unflatten(values), "config key")


def flatten(values: Mapping[Any, Any], prefix: str = "") -> Values:
    """Return nested settings by their dotted keys. A setting that is a mapping stays whole."""
    flat: Values = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        if key in _HEADINGS and (value is None or isinstance(value, Mapping)):
            flat |= flatten(value or {}, f"{key}.")
        elif key == "network" and isinstance(value, str):
            flat["network.kind"] = value
        else:
            flat[key] = value
    return flat


def as_values(settings: Settings) -> Values:
    """Return every setting by its dotted key, as JSON would hold it."""
    return flatten(settings.model_dump(mode="json"))
