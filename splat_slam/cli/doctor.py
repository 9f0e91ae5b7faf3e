"""splat-slam doctor. Its two halves import their own work, so that neither waits for the other's."""

import platform
import time
from importlib.metadata import version

from splat_slam.cli.settings import parse_assignments
from splat_slam.cli.terminal import console, print_table
from splat_slam.config.load import build
from splat_slam.config.nodes import NodeSettings
from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.errors import InputError
from splat_slam.process import claim_process, thread_count

LIBRARIES = "torch", "gsplat", "gtsam", "numba", "numpy"
VECTOR_UNITS = {"avx512f": "AVX-512", "avx2": "AVX2", "neon": "NEON", "sse2": "SSE2"}


def examine(wanted: str) -> None:
    import llvmlite.binding

    from splat_slam.datasets.open import open_recording
    from splat_slam.kernels.compiler import CACHE_FOLDER
    from splat_slam.planning.warm_up import warm_up_planning
    from splat_slam.splats.device import build_gsplat, choose_device, cuda_obstacle, gsplat_is_built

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


def examine_ros(seconds: float, assignments: list[str]) -> None:
    given = parse_assignments(assignments)
    settings = build(NodeSettings, given)
    claim_process()
    try:
        from splat_slam.ros.doctor_listener import survey
    except ImportError as error:
        raise InputError(f"--ros needs ROS 2, and {error.name} cannot be imported; source its setup.bash") from None
    from splat_slam.ros.doctor import LAUNCHED_SETTINGS, Diagnosis
    from splat_slam.ros.doctor_survey import Level

    with console.status(f"Listening for {seconds:g} s"):
        diagnosis = Diagnosis(survey(settings.input, seconds), settings)
    for level, subject, text in diagnosis.findings:
        console.print(f"{level.value:8}{subject:13}{_printable(text)}")
    faults = [each for each in diagnosis.findings if each.level is Level.FAULT]
    others = [name for name in given if name not in LAUNCHED_SETTINGS and not name.endswith("_topic")]
    with_file = f", adding a params_file:= that sets {', '.join(others)}" if others else ""
    console.print(f"\n{'Once the faults are mended, start' if faults else 'Start'} the nodes with this{with_file}:")
    console.print(_printable(diagnosis.command))
    if faults:
        raise InputError(_printable(faults[0].text) + (f" (and {len(faults) - 1} more)" if faults[1:] else ""))


def _printable(text: str) -> str:
    """Messages may hold characters that would steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
