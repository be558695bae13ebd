"""Choosing the device, and moving arrays to and from it."""

import numpy as np
import torch
from torch import Tensor

from ..schemas.columns import Array
from ..schemas.errors import WearlineError


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise WearlineError("--device cuda was asked for, but torch finds no CUDA device: use --device cpu or auto")
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # with its ten bits, a recurrence would drift from the CPU's
    return device


def zeros(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """On a CPU, numpy's: they take no memory until they are used, and then take it in huge pages."""
    return torch.from_numpy(np.zeros(shape, np.float32)) if device.type == "cpu" else torch.zeros(shape, device=device)


def to_device(array: Array, device: torch.device) -> Tensor:
    """To a GPU through pinned memory, so that the host goes on while the copy runs."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def to_host(tensors: list[Tensor]) -> list[Array]:
    """With one wait for them all."""
    copies = [each.to("cpu", non_blocking=True) for each in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream().synchronize()
    return [each.numpy() for each in copies]
