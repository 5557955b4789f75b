"""This machine's GPUs: which ones torch can use, and how many jobs each can hold."""

import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from oldfilm.errors import GpuFault, OldfilmError
from oldfilm.progress import log
from oldfilm.store.files import names_in, scratch

_DEVICE_FILES = "nvidia", "nvgpu", "nvhost", "dxg", "kfd"
"""What NVIDIA's drivers, Windows' Linux and AMD's driver put in /dev."""

_BYTES_FOR_A_JOB = 4_500_000_000
"""Of a GPU's memory. A job spends most of its time on the host, so several share one GPU."""

_last_used = threading.local()


def usable_gpus() -> list[int]:
    """The GPUs that this build of torch can run on. No memory is taken on any of them."""
    # Torch takes a second to load, which a process that only hands out jobs can often save.
    if "torch" not in sys.modules and not any(
        name.startswith(_DEVICE_FILES) for name in names_in(Path("/dev"))
    ):
        return []
    from torch import cuda

    # The count is NVML's, which knows nothing of the driver's age or of torch's kernels.
    counted = range(cuda.device_count())
    usable = [
        index
        for index in (counted if cuda.is_available() else ())
        if _has_kernels(cuda.get_device_capability(index), cuda.get_arch_list())
    ]
    for index in set(counted) - set(usable):
        log.warning("GPU %d is not used: update its driver, or install a torch made for it.", index)
    return usable


def _has_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Machine code (sm) runs on later GPUs of its own major version, and PTX on any later one."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not built or any(  # A build for AMD names none of these.
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in built
    )


def gpu_locks(index: int) -> list[FileLock]:
    """One lock for each job that a GPU has memory for, whichever worker or run it belongs to."""
    from torch import cuda

    gpu = cuda.get_device_properties(index)
    count = max(gpu.total_memory // _BYTES_FOR_A_JOB, 1)
    return [FileLock(scratch("gpus", f"{gpu.uuid}.{number}.lock")) for number in range(count)]


@contextmanager
def free_gpu(indices: Sequence[int]) -> Iterator[str]:
    """Wait for room on one of these GPUs. Raises GpuFault if the block leaves it unusable."""
    from torch import cuda

    with ExitStack() as held:
        index = _last_used.index = _take(indices, held)
        try:
            with cuda.device(index):
                yield f"cuda:{index}"
        except OldfilmError:
            raise
        except Exception:
            try:
                cuda.synchronize(index)
            except RuntimeError as error:  # After most CUDA errors, every later call fails too.
                raise GpuFault(f"GPU {index} failed: {str(error).splitlines()[0]}.") from error
            raise
        finally:
            with suppress(RuntimeError):
                cuda.empty_cache()


def _take(indices: Sequence[int], held: ExitStack) -> int:
    """Jobs spread evenly, but go first to the GPU that already has this thread's weights."""
    last = getattr(_last_used, "index", None)
    places = [(i != last, n, i, lock) for i in indices for n, lock in enumerate(gpu_locks(i))]
    while True:
        for *_, index, lock in sorted(places):
            with suppress(Timeout):
                held.enter_context(lock.acquire(blocking=False))
                return index
        time.sleep(0.1)
