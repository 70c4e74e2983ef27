"""The devices that training can run on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from zslengine.errors import InvalidInputError

_SMALLEST_SHARED_PRODUCT = 1 << 23  # on two cores, a second thread starts to pay at this many multiplications


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InvalidInputError(f"device is {device!r}; use cpu, cuda, or a numbered GPU such as cuda:0")
    if device != "cpu":
        import torch

        count = torch.cuda.device_count()
        if (torch.device(device).index or 0) >= count:
            raise InvalidInputError(f"device is {device!r}, but torch finds {count} GPUs; use cpu, or a CUDA build")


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
