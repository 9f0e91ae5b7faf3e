"""splat-slam doctor"""

import platform
import time
from importlib.metadata import version

import llvmlite.binding

from splat_slam.cli.terminal import console, print_table
from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording
from splat_slam.errors import InputError
from splat_slam.kernels.compiler import CACHE_FOLDER
from splat_slam.planning.warm_up import warm_up_planning
from splat_slam.process import claim_process, thread_count
from splat_slam.splats.device import build_gsplat, choose_device, cuda_obstacle, gsplat_is_built

LIBRARIES = "torch", "gsplat", "gtsam", "numba", "numpy"
VECTOR_UNITS = {"avx512f": "AVX-512", "avx2": "AVX2", "neon": "NEON", "sse2": "SSE2"}


def examine(wanted: str) -> None:
    claim_process()
    if wanted != "cpu" and cuda_obstacle() is None and not gsplat_is_built():
        console.print("Building gsplat for this GPU. That takes several minutes, once.")
        try:
            build_gsplat()
        except InputError as error:
            console.print(f"Cannot use the GPU: {error}")
    device = choose_device(wanted)

    from splat_slam.slam import warm_up

    started = time.perf_counter()
    with console.status("Compiling the kernels"):
        warm_up(Settings(), device.name)
        warm_up_planning()
        open_recording(None, Settings(scene=SceneSettings(width=64, height=64))).read(0)
    features = llvmlite.binding.get_host_cpu_features()
    vectors = next((name for feature, name in VECTOR_UNITS.items() if features.get(feature)), "no known vector unit")
    print_table(
        [
            ("Device", device.description),
            ("Processor", f"{llvmlite.binding.get_host_cpu_name()}, {vectors}, {thread_count(None)} threads"),
            ("Software", ", ".join([f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in LIBRARIES)])),
            ("Kernels", f"ready after {time.perf_counter() - started:.1f} s, in {CACHE_FOLDER}"),
        ]
    )
