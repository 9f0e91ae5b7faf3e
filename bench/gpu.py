"""Checks and times the CUDA path: builds gsplat, tests the rasteriser and the mapper on it, and maps a recording.

    bench/gpu.py RECORDING

It needs no ROS. `--device cpu` takes the same steps without a GPU.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import COMMAND, median_ms, run

from splat_slam.io.map_file import load_map
from splat_slam.map.renderer import Renderer
from splat_slam.map.replica import Replica
from splat_slam.process import claim_process
from splat_slam.splats.device import choose_device

TESTS = "test/splats", "test/mapping/test_fitting.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    arguments = parser.parse_args()
    if subprocess.run([*COMMAND, "doctor", "--device", arguments.device], check=False).returncode:
        sys.exit(1)
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", *TESTS], cwd=Path(__file__).parents[1], check=False)
    claim_process()
    with tempfile.TemporaryDirectory() as scratch:
        metrics = run(Path(scratch), arguments.recording, "--holdout", "--preload", "--device", arguments.device)
        saved = load_map(Path(scratch, "map.splatmap"))
    renderer = Renderer(Replica(saved.snapshot), choose_device(arguments.device).name)
    render_ms = median_ms(lambda pose: renderer.view(pose, saved.camera), saved.trajectory().T_world_camera[::3])
    print(f"| {metrics['device']} | Measured | Target |\n|---|---|---|")
    print(f"| Tests | {'failed' if tests.returncode else 'passed'} | passed |")
    print(f"| Whole system, frames/s | {metrics['fps']:.0f} | ≥ 200 |")
    print(f"| Held-out PSNR, dB | {metrics['psnr_db']:.1f} | ≥ 24 |")
    print(f"| ATE, cm | {metrics.get('ate_cm', float('nan')):.2f} | ≤ 1.1 |")
    print(f"| A view in process, ms | {render_ms:.1f} | ≤ 2 |")
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
