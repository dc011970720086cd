"""Networks made quick for inference: by ONNX Runtime on a CPU, and at half precision on a GPU."""

import io
import os
import warnings
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from herdmark.vision.backbone import best_device

Network = TypeVar("Network", bound=nn.Module)
_EXPORTING = Lock()  # The exporter keeps its state in globals.


def tuned(network: Network, exact: bool = False, sides: tuple[int, ...] = ()) -> Network:
    """The same network, which can no longer be trained. Its inputs may vary in number, and along `sides`.

    An `exact` one keeps full precision, as it must if its outputs are stored and compared.
    """
    if best_device().type == "cpu":
        network.forward = _Exported(network, sides)
    elif not exact:
        network.forward = _halved(network.forward)
    return network


def _halved(forward: Callable[..., Any]) -> Callable[..., Any]:
    def run(*inputs: Tensor) -> Any:
        with torch.autocast("cuda", torch.float16):
            output = forward(*inputs)
        return output.float() if isinstance(output, Tensor) else [part.float() for part in output]

    return run


class _Exported:
    """A network's `forward`. It is exported when it is first called, with that input as the example."""

    def __init__(self, network: nn.Module, sides: tuple[int, ...]) -> None:
        self._network, self._axes, self._session = network, (0, *sides), None

    def __call__(self, *inputs: Tensor) -> Any:
        given = {f"input{n}": tensor.contiguous().numpy() for n, tensor in enumerate(inputs)}
        if self._session is None:
            with _EXPORTING, torch.autocast("cpu", enabled=False):  # A caller's casts would be traced too.
                self._session = self._session or _session_of(self._exported(inputs, list(given)))
        assert self._session
        outputs = list(map(torch.from_numpy, self._session.run(None, given)))
        return outputs if len(outputs) > 1 else outputs[0]

    def _exported(self, inputs: tuple[Tensor, ...], names: list[str]) -> bytes:
        axes = {name: {axis: f"{name}_{axis}" for axis in self._axes} for name in names}
        file: Any = io.BytesIO()
        # By tracing, which is deprecated, but takes a tenth of a second where torch.export takes several.
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
            examples, plain = tuple(tensor[:1].clone() for tensor in inputs), _Plain(self._network)
            torch.onnx.export(plain, examples, file, input_names=names, dynamic_axes=axes, dynamo=False)
        return bytes(file.getvalue())


class _Plain(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, *inputs: Tensor) -> Any:
        return type(self.network).forward(self.network, *inputs)


@cache
def _library() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, and by default usage is reported.
    import onnxruntime

    # One pool of memory, or each of hundreds of students would keep its own.
    pool = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", pool, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, None)
    return onnxruntime


def _session_of(model: bytes) -> Any:
    onnxruntime = _library()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Others need the cores.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
