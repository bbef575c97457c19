"""Running an FX graph: what weft has in weft, and the rest in PyTorch."""

import contextlib
import itertools
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from weft import _core, cuda
from weft.torch_backend import _describe
from weft.torch_backend._describe import Json, is_part

Values = dict[Node, Any]

_left_to_pytorch: set[str] = set()


def _graph(
    inputs: Sequence[Node], calls: Sequence[Json], outputs: Sequence[Json]
) -> _core._AtenGraph:
    named = [{"as_tensor": {"name": node.name}} for node in inputs]
    return _core._AtenGraph(json.dumps({"inputs": named, "nodes": calls, "outputs": outputs}))


def _with_parts(nodes: Sequence[Node]) -> list[Node]:
    return [each for node in nodes for each in (node, *filter(is_part, node.users))]


def _is_random(node: Node) -> bool:
    """Attention is tagged so for its dropout, which the CPU's kernel never has."""
    is_tagged = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_tagged and "attention_for_cpu" not in str(node.target)


class _InWeft:
    def __init__(self, nodes: Sequence[Node], described: dict[Node, list[Json]]) -> None:
        own = dict.fromkeys(_with_parts(nodes))
        self.inputs = list(
            {x: None for node in nodes for x in node.all_input_nodes if x not in own}
        )
        self._outputs = [node for node in own if any(user not in own for user in node.users)]
        endings = [_describe.output(node) for node in self._outputs]
        calls = [call for node in nodes for call in described[node]]
        calls += [call for _, more in endings for call in more]
        self._graph = _graph(self.inputs, calls, [name for name, _ in endings])
        self._is_random = any(map(_is_random, nodes))
        examples = [node.meta.get("val") for node in [*self.inputs, *self._outputs]]
        self._gpus = {x.device for x in examples if isinstance(x, torch.Tensor) and x.is_cuda}

    def __call__(self, values: Values) -> None:
        if self._is_random:  # So that torch.manual_seed() repeats a run.
            _core.default_generator.manual_seed(int(torch.empty((), dtype=torch.int64).random_()))
        bases = [_resolved(values[node]) for node in self.inputs]
        lent = [
            (torch._C._to_dlpack(x), x.storage_offset()) if isinstance(x, torch.Tensor) else x
            for x in bases
        ]
        capsules: list[Any] = []
        with contextlib.ExitStack() as streams:
            for gpu in self._gpus:
                own = torch.cuda.current_stream(gpu).cuda_stream
                streams.enter_context(cuda.stream(cuda.ExternalStream(own, gpu.index)))
            results = self._graph(lent, capsules)
        bases += map(torch._C._from_dlpack, capsules)
        for node, result in zip(self._outputs, results, strict=True):
            values[node] = _view(bases, *result) if isinstance(result, tuple) else result


def _resolved(value: Any) -> Any:
    """Some tensors are not what their memory holds, but its negative, its conjugate or zeros."""
    is_flagged = isinstance(value, torch.Tensor) and (
        value.is_neg() or value.is_conj() or value._is_zerotensor()
    )
    return value.clone() if is_flagged else value


def _view(bases: Sequence[torch.Tensor], base: int, *layout: Any) -> torch.Tensor:
    """Autograd must not take it for a view, since the base is no tensor of the user's."""
    return bases[base].new_empty(0).set_(bases[base].untyped_storage(), *layout)


class _InPyTorch:
    def __init__(self, node: Node) -> None:
        self._node, self.inputs = node, node.all_input_nodes
        name = _describe.target_name(node)
        if name not in _left_to_pytorch:
            _left_to_pytorch.add(name)
            warnings.warn(
                f"weft lacks {name}, or that form of it, so it runs in PyTorch", stacklevel=1
            )

    def __call__(self, values: Values) -> None:
        for node in _with_parts([self._node]):
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)  # type: ignore[operator]


def _described(graph: Graph, nodes: Sequence[Node]) -> dict[Node, list[Json]]:
    """Only the nodes that weft can run."""
    described = {}
    for node in nodes:
        try:
            if not isinstance(node.target, torch._ops.HigherOrderOperator):
                described[node] = _describe.calls(node)
        except _describe.Undescribable:
            continue
    all_calls = [call for calls in described.values() for call in calls]
    unknown = _graph(list(graph.nodes), all_calls, []).unknown
    return {node: calls for node, calls in described.items() if calls[0]["target"] not in unknown}


def compile_graph(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
    graph = module.graph
    nodes = [node for node in graph.nodes if node.op == "call_function" and not is_part(node)]
    described = _described(graph, nodes)
    steps: list[_InWeft | _InPyTorch] = []
    for is_ours, run in itertools.groupby(nodes, described.__contains__):
        members = list(run)
        steps += [_InWeft(members, described)] if is_ours else map(_InPyTorch, members)
    inputs, result = graph.find_nodes(op="placeholder"), graph.output_node()
    constants = {
        node: torch.fx.graph_module._get_attr(module, node.target)
        for node in graph.find_nodes(op="get_attr")
    }
    last_reader = {node: step for step in steps for node in step.inputs if result not in node.users}
    finished = [[node for node in step.inputs if last_reader.get(node) is step] for step in steps]

    def run_all(arguments: list[Any]) -> Any:
        values = constants | dict(zip(inputs, arguments, strict=True))
        arguments.clear()
        for step, done in zip(steps, finished, strict=True):
            step(values)
            for node in done:
                del values[node]
        return map_arg(result.args[0], values.__getitem__)

    # PyTorch then hands over a list, so that a backward pass can let go of what was saved for it.
    run_all._boxed_call = True  # type: ignore[attr-defined]
    return run_all
