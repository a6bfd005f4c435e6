"""Where a run computes."""

import torch
from threadpoolctl import threadpool_limits


def check_device(device: str) -> None:
    if device.partition(":")[0] not in ("cpu", "cuda"):
        raise ValueError(f"There is no device {device!r}. Choose from: cpu, cuda, cuda:0, cuda:1, ...")
    if device != "cpu" and not torch.cuda.is_available():
        raise ValueError(f"torch finds no GPU for device {device!r}. Use cpu.")


def use_hardware(*, device: str, threads: int) -> None:
    """Check that `device` exists, and fix what this process's rounding depends on.

    Parameters
    ----------
    device : str
        "cpu", "cuda" or a numbered GPU such as "cuda:1". A GPU is made to convolve in full single precision.
    threads : int
        For torch, BLAS and OpenMP.
    """
    if threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}.")
    check_device(device)
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    if device != "cpu":
        # By default a GPU keeps about three digits of a convolution's inputs, where a CPU keeps seven.
        torch.backends.cudnn.allow_tf32 = False
