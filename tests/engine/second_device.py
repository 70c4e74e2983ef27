"""A GPU for machines that have none. Its tensors hold real values, and it refuses what a GPU would refuse or wait for.

Code asks it for `cuda` as usual. Below Python its tensors pass for `meta` ones, a device that every build of torch
knows, so that autograd puts its own tensors there too.

A step is whatever lies between two steps of optimizers, unless progress is reported there. So any training loop is
held to the rules without being named here, as long as it takes a few steps for each report.
"""

import traceback
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from zslengine import Monitor

aten = torch.ops.aten
_SHOWN, _CARRIER, _HOST = torch.device("cuda:0"), torch.device("meta"), torch.device("cpu")
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_TAKE_HOST_NUMBERS = (*_INDEXING, aten.fill_, aten.masked_fill_, aten.where)  # as all pointwise operations do


class DeviceFault(AssertionError):
    pass


class OnDevice(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda, is_meta = _SHOWN, True, False

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=_CARRIER)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise DeviceFault("a tensor of the device outlived training")

    # With these two, `Module.to` keeps each parameter's identity, as it does for CUDA.
    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return OnDevice(parts["held"])

    def numpy(self, *, force=False):
        if not force:
            raise DeviceFault("NumPy cannot see the device's memory")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.detach().cpu().tolist()

    def __repr__(self):
        return f"OnDevice{tuple(self.shape)}"


class SecondDevice(TorchDispatchMode):
    """Use `second_device` to make one. `steps` counts the optimizers' steps."""

    def __init__(self):
        super().__init__()
        self.steps, self.generators = 0, {}
        self._reported, self._wait, self._in_marked_step = True, None, False

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        tensors = [value for value in tree_leaves((arguments, keywords)) if isinstance(value, Tensor)]
        from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
        target = keywords.get("device")
        to_device = from_device if target is None else target == _CARRIER
        if operation is aten.copy_.default:
            to_device, from_device = (isinstance(tensor, OnDevice) for tensor in arguments[:2])
        self._check_generator(operation, tree_leaves((arguments, keywords)), to_device)
        if not (from_device or to_device):
            return operation(*arguments, **keywords)

        if operation not in (aten.copy_.default, aten._to_copy.default):
            self._check_placement(operation, arguments, tensors)
            if _needs_values(operation, arguments, keywords):
                self._waits(f"{operation} makes the host wait for the device's values")
        elif not to_device:
            self._waits("a copy to the host")
        elif not from_device:
            self._uploads()

        held, held_keywords = tree_map_only(OnDevice, lambda tensor: tensor.held, (arguments, keywords))
        result = operation(*held, **held_keywords | ({"device": _HOST} if target else {}))
        if not to_device:
            return result
        result = tree_map_only(Tensor, OnDevice, result)
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return return_and_correct_aliasing(operation, arguments, keywords, result)
        if operation._schema.is_mutable and isinstance(result, Tensor):
            return next((t for t in tensors if isinstance(t, OnDevice) and t.held is result.held), result)
        return result

    @contextmanager
    def marked_step(self):
        """For a loop that reports after every step. Such a step may upload its batch."""
        self._in_marked_step = True
        try:
            yield
        finally:
            self._in_marked_step = False

    def reported(self):
        self._reported = True

    def before_step(self, optimizer, *_):
        if not all(isinstance(tensor, OnDevice) for group in optimizer.param_groups for tensor in group["params"]):
            raise DeviceFault("a network trains on the host")
        if self._wait and not self._reported:
            raise DeviceFault(self._wait)
        self.steps, self._reported, self._wait = self.steps + 1, False, None

    def _waits(self, cause):
        if self._in_marked_step:
            raise DeviceFault(f"inside a step: {cause}")
        if not (self._wait or self._reported):  # whether this is a step shows only when the next one comes
            ours = [frame for frame in traceback.extract_stack() if "site-packages" not in frame.filename]
            place = [frame for frame in ours if frame.filename != __file__][-1]
            self._wait = f"inside a step: {cause}, at {place.filename}:{place.lineno}"

    def _uploads(self):
        if not self._in_marked_step:
            self._waits("a copy from the host")

    def _check_generator(self, operation, values, on_device):
        generators = [value for value in values if isinstance(value, torch._C.Generator)]
        if any((generator._cdata in self.generators) != on_device for generator in generators):
            raise DeviceFault(f"{operation} was given a generator of the wrong device")

    def _check_placement(self, operation, arguments, tensors):
        on_host, packet = [tensor for tensor in tensors if not isinstance(tensor, OnDevice)], operation.overloadpacket
        if packet in _INDEXING and isinstance(arguments[0], OnDevice):  # CUDA uploads the host's indexes itself
            indexes = [tensor for tensor in on_host if any(tensor is index for index in arguments[1])]
            on_host = [tensor for tensor in on_host if not any(tensor is index for index in indexes)]
            if indexes:
                self._uploads()
        if torch.Tag.pointwise in operation.tags or packet in _TAKE_HOST_NUMBERS:
            written = arguments[0] if operation._schema.is_mutable else None
            on_host = [tensor for tensor in on_host if tensor.dim() or tensor is written]
        if on_host:
            raise DeviceFault(f"{operation} mixes the device's tensors with the host's")


def _needs_values(operation, arguments, keywords):
    """Whether the result is a Python number, or has a shape that depends on values."""
    if operation.overloadpacket in _INDEXING:
        return any(isinstance(index, OnDevice) and index.dtype == torch.bool for index in arguments[1])
    if keywords.get("output_size") is not None:
        return False
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))


def _is_cuda(value):
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


class _Renaming(TorchFunctionMode):
    """Turns `cuda` into the carrier, before torch can try to start CUDA."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function is torch.device:
            return function(*arguments, **keywords)
        if function is Tensor.new_tensor:
            keywords = {"dtype": arguments[0].dtype, "device": arguments[0].device} | keywords
            function, arguments = torch.tensor, arguments[1:]
        if function in (torch.tensor, torch.as_tensor) and _is_cuda(keywords.get("device")):
            return function(*arguments, **keywords | {"device": None}).to(_CARRIER)  # `meta` would drop the values
        if function in (Tensor.__getitem__, Tensor.__setitem__) and isinstance(arguments[0], OnDevice):
            arguments = _with_tensors_for_indexing(*arguments)
        if any(map(_is_cuda, (*arguments, *keywords.values()))):
            arguments, keywords = tree_map(lambda value: _CARRIER if _is_cuda(value) else value, (arguments, keywords))
        return function(*arguments, **keywords)


def _with_tensors_for_indexing(tensor, index, *assigned):
    """Torch would make these on the carrier, with no values."""

    def converted(part):
        return torch.as_tensor(part) if isinstance(part, list) or hasattr(part, "__array_interface__") else part

    index = tuple(map(converted, index)) if isinstance(index, tuple) else converted(index)
    return tensor, index, *(value if isinstance(value, Tensor) else tensor.new_full((), value) for value in assigned)


@contextmanager
def second_device():
    device, report = SecondDevice(), Monitor.report

    class Generator(torch.Generator):
        def __new__(cls, *_, **__):
            return super().__new__(cls)

        def __init__(self, device="cpu"):
            if _is_cuda(device):
                generators[self._cdata] = self

        @property
        def device(self):
            return _SHOWN if self._cdata in generators else _HOST

    def reporting(*given, **named):
        device.reported()
        report(*given, **named)

    generators, with_fast_kernels = device.generators, lambda: ["cpu", "cuda", "meta"]
    replaced = {
        "torch.Generator": Generator,
        "torch.backends.cuda.is_built": lambda: True,
        "torch.cuda.init": lambda: None,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.get_device_capability": lambda _=None: (7, 5),  # a card with no bfloat16
        "torch.utils._foreach_utils._get_foreach_kernels_supported_devices": with_fast_kernels,
        "zslengine.Monitor.report": reporting,
    }
    with ExitStack() as stack:
        for name, replacement in replaced.items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(register_optimizer_step_pre_hook(device.before_step))
        with _Renaming(), device:
            yield device
