"""Where a run computes."""

import torch
from threadpoolctl import threadpool_limits


def use_hardware(*, device: str, threads: int) -> None:
    """Check that `device` exists, and fix this process's thread count, on which sums' rounding depends.

    Parameters
    ----------
    device : str
        "cpu", "cuda" or a numbered GPU such as "cuda:1".
    threads : int
        For torch, BLAS and OpenMP.
    """
    if threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}.")
    if device.partition(":")[0] not in ("cpu", "cuda"):
        raise ValueError(f"There is no device {device!r}. Choose from: cpu, cuda, cuda:0, cuda:1, ...")
    if device != "cpu" and not torch.cuda.is_available():
        raise ValueError(f"torch finds no GPU for device {device!r}. Use cpu.")
    threadpool_limits(threads)
    torch.set_num_threads(threads)
