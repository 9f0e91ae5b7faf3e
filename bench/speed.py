"""Every timing in one run: each interface, small and large inputs, one and two cores, AVX2, and the peers.

    bench/speed.py RECORDING... [--peer COMMAND]... [--slow-peer COMMAND]...

It takes about ten minutes on a quiet machine. The first recording also gives the map and is played to the nodes. A slow
peer runs once, on that recording. Two generated recordings that nothing was tuned on are added.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import COMMAND, run, scene_options

FLAWS = {"noise": True, "holes": True, "exposure_changes": True, "readout_s": 0.02, "depth_delay_s": 0.008}
GENERATED = {
    "room_320x240": {"seed": 22, "width": 320, "height": 240, **FLAWS},
    "room_1280x720": {"seed": 21, "width": 1280, "height": 720, **FLAWS},
}


def part(name: str, *arguments: object) -> None:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(name), *map(str, arguments)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument("--slow-peer", action="append", default=[])
    arguments = parser.parse_args()
    first, once = arguments.recordings[0], "--repeats=1"
    peers, slow_peers = ([f"--peer={each}" for each in given] for given in (arguments.peer, arguments.slow_peer))
    with tempfile.TemporaryDirectory() as scratch:
        generated = [Path(scratch, name) for name in GENERATED]
        for folder, scene in zip(generated, GENERATED.values()):
            subprocess.run([*COMMAND, "generate", "--out", folder, *scene_options(scene)], check=True)
        run(Path(scratch), first)
        part("offline.py", *arguments.recordings, *peers)
        part("offline.py", *generated, once)
        for limit in "one-core", "avx2":
            part("offline.py", first, *peers, once, "--brief", "--limit", limit)
        if slow_peers:
            part("offline.py", first, *slow_peers, once, "--brief")
        part("floors.py")
        part("views.py", Path(scratch, "map.splatmap"))
        part("planning.py", "services", Path(scratch, "map.splatmap"))
        for options in [first], [first, "--composed"], [first, "--flood"], [generated[1]]:
            part("live.py", *options)


if __name__ == "__main__":
    main()
