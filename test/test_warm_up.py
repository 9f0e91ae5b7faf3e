import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
import numba
from scenes import restamped, room, run_slam
from splat_slam.config.settings import Settings
from splat_slam.slam import warm_up

def variants():
    modules = [module for name, module in sys.modules.items() if name.startswith("splat_slam")]
    return {
        (each.__name__, signature)
        for module in modules
        for each in vars(module).values()
        if numba.extending.is_jitted(each)
        for signature in each.signatures
    }

recording, frames = room(frames=240, width=200, height=150, people="crossing", move_box_at_s=0.2)
warm_up(Settings(), "cpu")
before = variants()
slam, _ = run_slam(recording.camera, restamped([*frames[::2], *frames[10:30]]))
assert any(result.took_suggestion for result in slam.results)
assert variants() == before, variants() - before
"""


def test_no_frame_waits_for_a_kernel_after_the_warm_up():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=Path(__file__).parent)
