"""A stand-in for a GPU. It computes on the CPU, but refuses to mix with the CPU's tensors, and notes each
operation after which a real one would keep the host waiting. Its tensors borrow the name of `meta`.
"""

import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
DEVICE_PICKERS = ["model.translation_model", "training.setup", "api.checks"]
# These give the host a value, or a shape or an error that depends on values.
WAITING = """_local_scalar_dense is_nonzero equal allclose nonzero masked_select _unique2 unique_consecutive
    bincount cholesky_inverse _linalg_check_errors""".split()  # noqa: SIM905
INDEXING = ["index", "index_put", "index_put_", "_index_put_impl_"]
# What CUDA's autocast does to the functions that our layers call: it differs from the CPU's.
LOWERED = """linear matmul __matmul__ mm bmm addmm baddbmm einsum conv1d scaled_dot_product_attention
    lstm_cell gru_cell""".split()  # noqa: SIM905
RAISED = """softmax log_softmax layer_norm exp log log1p pow rsqrt sum cumsum norm logsumexp softplus
    cross_entropy nll_loss kl_div""".split()  # noqa: SIM905
WIDENED = ["addcmul", "addcdiv", "scatter_add", "index_put"]


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        return cls._make_wrapper_subclass(cls, values.shape, **layout, dtype=values.dtype, device=DEVICE)

    def __init__(self, values):
        self.values_on_cpu = values

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise RuntimeError("The pretend device is no longer plugged in.")

    def __repr__(self):
        return f"OnDevice({self.values_on_cpu})"

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def tolist(self):
        return self.detach().cpu().tolist()


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []  # the line of ours that caused each

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operation.overloadpacket.__name__
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        wrappers = {id(x.values_on_cpu): x for x in tensors if isinstance(x, OnDevice)}
        goes_there = kwargs["device"] == DEVICE if kwargs.get("device") else bool(wrappers)
        if not (wrappers or goes_there):
            return operation(*args, **kwargs)
        if name not in WAITING and operation._can_decompose():  # inference mode leaves such ones whole
            with self:
                return operation.decompose(*args, **kwargs)
        on_host = [x for x in tensors if not isinstance(x, OnDevice) and x.ndim]
        if name in ("_to_copy", "copy_"):
            receives = isinstance(args[0], OnDevice) if name == "copy_" else goes_there
            queued = kwargs.get("non_blocking") or args[2:] == (True,)
            waits = not receives or (on_host and not queued)
        elif name in INDEXING and isinstance(args[0], OnDevice):
            waits = on_host or any(x is not None and x.dtype == torch.bool for x in args[1])
        elif wrappers and on_host and name != "_pack_padded_sequence":
            raise RuntimeError(f"{operation} got tensors on two devices.")
        else:
            waits = name in WAITING
        if waits:
            self.waits.append(_our_line())

        plain_args, plain_kwargs = tree_map_only(OnDevice, lambda x: x.values_on_cpu, (args, kwargs))
        if kwargs.get("device"):
            plain_kwargs["device"] = torch.device("cpu")
        result = operation(*plain_args, **plain_kwargs)
        if torch.Tag.inplace_view in operation.tags:  # the wrapper must take the new shape too
            return return_and_correct_aliasing(operation, args, kwargs, args[0])
        if operation._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda each: wrappers.get(id(each), each), result)
        if name == "_pack_padded_sequence":  # its batch sizes stay on the host
            return OnDevice(result[0]), result[1]
        with torch.inference_mode(args[0].is_inference() if operation.is_view else _in_inference()):
            return tree_map_only(torch.Tensor, OnDevice, result) if goes_there else result


class Functions(TorchFunctionMode):
    """Autocast, and the tensors that torch makes from Python's numbers before it picks a kernel."""

    autocast = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name in ("tensor", "as_tensor") and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if name == "new_tensor" and args[0].is_meta:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if name == "__setitem__" and args[0].is_meta and not torch.is_tensor(args[2]):
            args = (*args[:2], args[0].new_full((), args[2]))
        if self.autocast and name in (*LOWERED, *RAISED, *WIDENED):
            floats = [x for x in tree_leaves((args, kwargs)) if _is_float_there(x)]
            low = name in LOWERED or (name in WIDENED and all(x.dtype == torch.bfloat16 for x in floats))
            dtype = torch.bfloat16 if low else torch.float32
            args, kwargs = tree_map_only(_is_float_there, lambda x: x.to(dtype), (args, kwargs))
        return function(*args, **kwargs)


@contextmanager
def plugged_in():
    """Inside, nodemt works on the pretend device. It gives the list of waits, which grows."""
    functions, move = Functions(), torch.nn.Module.to

    def autocast(device_type, dtype=None, enabled=True):
        return mock.patch.object(functions, "autocast", enabled)

    def move_by_swapping(*arguments, **keywords):  # or tied weights would come apart
        with mock.patch("torch.__future__._swap_module_params_on_conversion", True):
            return move(*arguments, **keywords)

    with ExitStack() as stack:
        for module in DEVICE_PICKERS:
            stack.enter_context(mock.patch(f"nodemt_cli.{module}.pick_device", return_value=DEVICE))
        stack.enter_context(mock.patch("torch.autocast", autocast))
        stack.enter_context(mock.patch("torch.amp.is_autocast_available", return_value=True))
        stack.enter_context(mock.patch("torch.nn.Module.to", move_by_swapping))
        stack.callback(_forget_cached_tensors)
        stack.enter_context(functions)
        yield stack.enter_context(Kernels()).waits


_in_inference = torch.is_inference_mode_enabled


def _is_float_there(value):
    return isinstance(value, OnDevice) and value.is_floating_point()


def _forget_cached_tensors():
    from nodemt_cli.layers import positions

    positions._sinusoid_table.cache_clear()
    positions._rotation_table.cache_clear()


def _our_line():
    frame = sys._getframe()
    while frame.f_back and "nodemt_cli" not in frame.f_code.co_filename:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
