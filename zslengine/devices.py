"""Names of the devices that training can run on."""

import re

from zslengine.errors import InvalidInputError


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InvalidInputError(f"device is {device!r}; use cpu, cuda, or a numbered GPU such as cuda:0")
    if device != "cpu":
        import torch

        count = torch.cuda.device_count()
        if (torch.device(device).index or 0) >= count:
            raise InvalidInputError(f"device is {device!r}, but torch finds {count} GPUs; use cpu, or a CUDA build")
