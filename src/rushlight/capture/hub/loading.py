"""Loads a repository's model with the class of transformers that it calls for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch

from rushlight.capture.hub.checkpoint import check_shapes, check_unused_weights
from rushlight.capture.hub.repository import check_repository, is_local
from rushlight.errors import Error, first_line
from rushlight.ir.narrow_floats import note_narrow


def load_model(name: str, auto_class: str | None = None) -> tuple[Any, set[str]]:
    """The model, and the names of the weights that its checkpoint lacks. By default its config names its class."""
    with reading_repository(name) as (transformers, location):
        config = _load_config(transformers, location)
        model_class = getattr(transformers, auto_class) if auto_class else _model_class(transformers, config, name)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # Weights that the checkpoint lacks start out random.
            model, report = model_class.from_pretrained(
                location,
                config=config,
                dtype=torch.float32,
                attn_implementation=None,  # A config may name a kernel to fetch from the hub; None is a built-in one.
                trust_remote_code=False,
                ignore_mismatched_sizes=True,  # So that they are reported. Its own error does not name them.
                output_loading_info=True,
            )
        check_shapes(name, report["mismatched_keys"])
        check_unused_weights(name, model, report["unexpected_keys"])
        return model, set(report["missing_keys"])


@contextmanager
def reading_repository(name: str) -> Iterator[tuple[ModuleType, str]]:
    """Gives transformers and the repository's location, and explains any failure to read it."""
    if not name:
        raise Error("hf: needs a name or a folder, as in hf:microsoft/resnet-50.")
    transformers = _import_transformers()
    location = os.path.expanduser(name)  # noqa: PTH111 (a hub name is no path)
    hides_progress = transformers.logging.is_progress_bar_enabled() and not os.isatty(2)
    if hides_progress:
        transformers.logging.disable_progress_bar()
    try:
        check_repository(transformers, name, location)
        yield transformers, location
    except Error:
        raise
    except ImportError as error:
        raise needs_package(name, error) from error
    except Exception as error:
        message = f"Cannot load hf:{name} ({first_line(error)})."
        if isinstance(error, OSError) and not is_local(location):
            message += " Check the name or folder, and the network; a private or gated model needs `hf auth login`."
        raise Error(message) from error
    finally:
        if hides_progress:
            transformers.logging.enable_progress_bar()


def needs_package(name: str, error: ImportError) -> Error:
    """transformers wraps its advice over several lines, and hides a failed import behind an error of its own."""
    reasons: list[str] = []
    cause: BaseException | None = error
    while cause is not None:
        reasons.append(" ".join(str(cause).split()))
        cause = cause.__cause__
    return Error(f"hf:{name} needs a package that is missing or does not import: {' '.join(dict.fromkeys(reasons))}")


def _import_transformers() -> ModuleType:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # Or loading a .bin file asks the hub to convert it.
    try:
        import transformers
        from huggingface_hub import constants
    except ImportError as error:
        advice = "Install the hf extra, or just that package: pip install transformers"
        raise Error(f"hf: models need the transformers package ({first_line(error)}). {advice}") from error
    constants.HF_HUB_DISABLE_TELEMETRY = True  # In case the hub's client had already read the environment.
    module: ModuleType = transformers
    return module


def _load_config(transformers: ModuleType, location: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(location, trust_remote_code=False)
    note_narrow([getattr(config, "dtype", None)])
    config.return_dict, config.use_cache = True, False
    if config.model_type == "timm_wrapper":
        # timm sizes a model by these, and transformers would leave it those of the architecture's default weights.
        stated = getattr(config, "pretrained_cfg", None) or {}
        sizes = {key: stated[key] for key in ("input_size", "fixed_input_size") if key in stated}
        config.model_args = {"pretrained_cfg_overlay": sizes} | (config.model_args or {})
        config.model_args.pop("num_classes", None)  # transformers passes this itself.
    return config


def _model_class(transformers: ModuleType, config: Any, name: str) -> Any:
    if not config.architectures:
        has_classifier = config.model_type == "timm_wrapper" and config.num_labels
        return transformers.AutoModelForImageClassification if has_classifier else transformers.AutoModel
    found: Any = getattr(transformers, config.architectures[0], None)
    # A class whose package is missing is a placeholder, which names the package when it is asked for an attribute.
    if not (hasattr(found, "from_pretrained") and issubclass(found, transformers.PreTrainedModel)):
        raise Error(
            f"hf:{name} ({config.architectures[0]}) needs code that this version of transformers lacks, and rushlight "
            "never runs a repository's own. Upgrade transformers or, if you trust the model, load it yourself in a "
            "file.py:function."
        )
    return _for_model_type(transformers, found, config.model_type)


def _for_model_type(transformers: ModuleType, named: Any, model_type: str) -> Any:
    """Where a config names a class of another family, the Auto classes take the same head from its model_type's."""
    family = getattr(named.config_class, "model_type", model_type)
    tables = vars(transformers.models.auto.modeling_auto)
    heads = [table for title, table in tables.items() if title.endswith("_MAPPING_NAMES") and title.startswith("MODEL")]
    twins = [head.get(model_type) for head in heads if head.get(family) == named.__name__]
    twin = next((each for each in twins if isinstance(each, str)), None)
    return named if twin is None else getattr(transformers, twin)
