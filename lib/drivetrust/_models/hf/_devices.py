import platform
import shutil
from functools import cache
from pathlib import Path


def may_have_gpu() -> bool:
    """Whether a driver is installed, found without importing torch."""
    devices = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
    return bool(shutil.which("nvidia-smi")) or any(Path(device).exists() for device in devices)


@cache
def best_device() -> str:
    # Importing torch takes seconds, which a fully cached run on a laptop should not pay.
    if not (may_have_gpu() or platform.system() == "Darwin"):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: str) -> str:
    """float32 on a CPU, where half precision is often several times slower."""
    if not device.startswith("cuda"):
        return "float32"
    import torch

    lacks_bfloat16 = torch.cuda.is_available() and not torch.cuda.is_bf16_supported(False)
    return "float16" if lacks_bfloat16 else "bfloat16"
