"""The models to compare, from names such as `pknn`, `pknn:k=50` or `itemknn:shrink=10`."""

import dataclasses
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from streamrec.errors import SettingsError
from streamrec.evaluation.baselines import BASELINES
from streamrec.evaluation.fitted import Baseline
from streamrec.evaluation.study import STUDIES, Study
from streamrec.models.registry import DEFAULT_MODEL, MODELS
from streamrec.models.settings import ModelSettings
from streamrec.settings import Settings, override

# Names or models of your own; as a mapping, its keys label them.
Models = str | Baseline | Sequence[str | Baseline] | Mapping[str, str | Baseline]
# Settings by dotted name, such as {"pknn.k": 100, "input.user": "customer"}.
Given = Settings | Mapping[str, Any] | None


class Production(NamedTuple):
    """A model that the engine serves."""

    name: str
    settings: ModelSettings


Entrant = Production | Baseline


def settings_from(given: Given) -> Settings:
    return given if isinstance(given, Settings) else override(Settings(), given or {})


def lineup(models: Models, settings: Settings) -> dict[str, Entrant]:
    """Each model by its label. With none named, every production model, the default first."""
    if isinstance(models, str | Baseline):
        models = [models]
    if not isinstance(models, Mapping):
        models = _labelled(models or [DEFAULT_MODEL, *MODELS])
    return {label: entrant(model, settings) for label, model in models.items()}


def entrant(model: str | Baseline, settings: Settings) -> Entrant:
    if not isinstance(model, str):
        return _checked(model)
    name, options = parse(model)
    if name in MODELS:
        return Production(name, _with_options(settings, name, options))
    if name in STUDIES:
        return Study(_with_options(settings, "pknn", options).pknn, **STUDIES[name])
    if name in BASELINES:
        return _baseline(name, options)
    if "." in name:
        return _own(name, options)
    names = ", ".join([*MODELS, *BASELINES, *STUDIES])
    raise SettingsError(f"There is no model {name!r}: choose one of {names}, or MODULE.CLASS")


def parse(model: str) -> tuple[str, dict[str, str]]:
    name, _, rest = model.partition(":")
    options = [option.partition("=") for option in rest.split(",") if option.strip()]
    if not all(equals for _, equals, _ in options):
        raise SettingsError(f"Write the options in {model!r} as NAME=VALUE, as in pknn:k=50,c=2")
    return name.strip(), {key.strip(): value.strip() for key, _, value in options}


def spelled(name: str, options: Mapping[str, Any]) -> str:
    """The inverse of `parse`."""
    return f"{name}:{','.join(f'{key}={value}' for key, value in options.items())}".rstrip(":")


def _labelled(models: Sequence[str | Baseline]) -> dict[str, str | Baseline]:
    labelled: dict[str, str | Baseline] = {}
    for model in models:
        label = model if isinstance(model, str) else type(model).__name__
        if label in labelled and not isinstance(model, str):
            raise SettingsError(f"Two models are called {label}: pass a dict of labels to models")
        labelled[label] = model
    return labelled


def _with_options(settings: Settings, section: str, options: Mapping[str, str]) -> Settings:
    """An option is one of the model's own settings, or any setting by its full name."""
    whole = ModelSettings.__struct_fields__
    return override(
        settings,
        {
            key if key.split(".")[0] in whole else f"{section}.{key}": value
            for key, value in options.items()
        },
    )


def _baseline(name: str, options: Mapping[str, str]) -> Baseline:
    known = [field.name for field in dataclasses.fields(BASELINES[name])]
    if unknown := sorted(options.keys() - known):
        raise SettingsError(f"{name} has no option {unknown[0]!r}: it has {', '.join(known)}")
    try:
        return msgspec.convert(options, BASELINES[name], strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", "").replace(" - at $.", " for ")
        raise SettingsError(f"Cannot use {name}: {problem}") from None


def _own(path: str, options: Mapping[str, str]) -> Baseline:
    try:
        return _checked(pkgutil.resolve_name(path)(**options))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise SettingsError(
            f"Cannot make the model {path}: {error}. It must be a class on PYTHONPATH"
        ) from None


def _checked(model: Any) -> Baseline:
    if isinstance(model, type) or not isinstance(model, Baseline):
        raise SettingsError(f"{model!r} is no model: pass an object with `fit` and `score`")
    return model
