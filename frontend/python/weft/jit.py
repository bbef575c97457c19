"""TorchScript's decorators. weft compiles everything, so they give the function or module back."""

from typing import Any, NoReturn

from weft.nn import Module

ScriptModule = Module


def script(obj: Any = None, *args: Any, **kwargs: Any) -> Any:
    return script if obj is None else obj


trace = script_method = export = ignore = unused = script


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_scripting


def save(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("weft has no TorchScript archives. Save and load the state_dict().")


load = save
