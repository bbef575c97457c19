"""Packing the weights of a whole model. docs/quantisation.md is the manual."""

from typing import TypeVar

from weft import _core, export, nn

__all__ = ["quantize"]

_Model = TypeVar("_Model", nn.Module, export.Program)


def quantize(model: _Model, bits: int = 8, *, activations: bool = False) -> _Model:
    """Packs the weights of its linear and embedding layers in place, to 8 or 4 bits.

    With `activations`, a layer may round its input to integers too, which is faster.
    """
    if isinstance(model, export.Program):
        weights = model._body.layer_weights()
    elif isinstance(model, nn.Module):
        weights = [x.weight for x in model.modules() if isinstance(x, nn.Linear | nn.Embedding)]
    else:
        raise TypeError(
            f"quantize: takes a module or a program, not {type(model).__name__}."
            " Use quantize_weight() for a tensor."
        )
    _core._quantize(weights, bits, activations)
    return model
