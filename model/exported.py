"""A network's step through ONNX Runtime: derived from the torch module, and faster on a CPU with no compiler needed."""

import io
import warnings

import onnxruntime
import torch
from torch import Tensor, nn

_INPUTS = ["features", "context", "elapsed", "attributes", "state"]


class ExportedStep:
    """Called as the module is. `example` holds one tensor for each of `_INPUTS`."""

    def __init__(self, module: nn.Module, example: tuple[Tensor, ...]) -> None:
        axes = {name: {0: "units"} if name == "state" else {0: "steps", 1: "units"} for name in _INPUTS}
        with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
            # The tracing exporter takes a fraction of a second, where the default one takes several.
            torch.onnx.export(module.eval(), example, file, input_names=_INPUTS, dynamic_axes=axes, dynamo=False)  # pyright: ignore
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3  # a block is too small to share
            options.add_session_config_entry("session.set_denormal_as_zero", "1")
            options.enable_mem_pattern = False  # a pattern is kept for every shape ever seen
            self._session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
        self._used = [(each.name, _INPUTS.index(each.name)) for each in self._session.get_inputs()]

    def __call__(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        outputs = self._session.run(None, {name: tensors[index].numpy() for name, index in self._used})
        return tuple(map(torch.from_numpy, outputs))
