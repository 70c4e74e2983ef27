"""The devices that training can run on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from zslencoders.errors import gpu_advice
from zslengine.errors import InvalidInputError

_SMALLEST_SHARED_PRODUCT = 1 << 23  # on two cores, a second thread starts to pay at this many multiplications


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InvalidInputError(f"device is {device!r}; use cpu, cuda, or a numbered GPU such as cuda:0")
    if device != "cpu" and (problem := _gpu_problem(device)):
        raise InvalidInputError(f"device is {device!r}, but torch cannot use it: {problem}")


def _gpu_problem(device: str) -> str:
    """Only real work shows an old driver, or a card with no kernels: torch counts GPUs without starting CUDA."""
    import torch

    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA; install a CUDA build, or use cpu"
    try:
        torch.cuda.init()
        if int(device.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
            return f"it finds {count} GPUs, numbered from 0; name one of them"
        twos = torch.full((8, 8), 2.0, device=device)
        total = (twos @ twos).sum().item()  # CUDA reports a failure only when a result is read
    except Exception as error:  # torch's errors here share no other base class
        return gpu_advice(error)
    return "" if total == 2048 else "it multiplied two matrices wrongly; check the card with nvidia-smi"


@contextmanager
def threads_for(product_size: int) -> Iterator[None]:
    """Use one thread if a step's largest matrix product is small: waking others would cost more than they save."""
    import torch

    threads = torch.get_num_threads()
    switch = threads > 1 and product_size < _SMALLEST_SHARED_PRODUCT
    if switch:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if switch:
            torch.set_num_threads(threads)


@contextmanager
def fast_products(device: str) -> Iterator[None]:
    """Use TF32 on a GPU, and restore the caller's choice afterwards."""
    import torch

    products = torch.backends.cuda.matmul
    switch = device != "cpu" and products.fp32_precision != "tf32"
    if switch:
        products.allow_tf32 = True
    try:
        yield
    finally:
        if switch:
            products.allow_tf32 = False
