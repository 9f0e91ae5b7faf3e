"""The body of a walking person, who stands on the origin and faces +x."""

import math

import numpy as np

from splat_slam.datasets.room.materials import checked, fabric, pick, plaster
from splat_slam.datasets.room.palette import ACCENTS, CREAM, NAVY
from splat_slam.datasets.room.scene import Piece, loose_piece
from splat_slam.datasets.room.solids import SolidTable, assemble, box, cylinder, ellipsoid, pose, tabulate

SKINS = ((232, 190, 160), (198, 146, 108), (136, 92, 66))
HAIRS = ((66, 50, 42), (132, 92, 54), (190, 166, 118))
TROUSERS = (NAVY, (84, 84, 92), (150, 132, 102))
HIP_M, SHOULDER_M = 0.88, 1.42
STRIDES_HZ, LEG_SWING, ARM_SWING = 0.9, 0.3, 0.22


class Person:
    def __init__(self, rng: np.random.Generator) -> None:
        shirt, skin = checked(pick(ACCENTS, rng), CREAM, rng.uniform(0.07, 0.13)), plaster(pick(SKINS, rng))
        trousers, hair = fabric(pick(TROUSERS, rng)), fabric(pick(HAIRS, rng))
        trunk = [
            box((0, 0, HIP_M - 0.08), (0.3, 0.42, 0.68), shirt, 0.1),
            box((-0.21, 0, 0.95), (0.18, 0.3, 0.44), checked(pick(ACCENTS, rng), pick(ACCENTS, rng), 0.16), 0.06),
            cylinder((0, 0, SHOULDER_M), (0.06, 0.055), 0.14, skin),
            ellipsoid((0.015, 0, 1.51), (0.2, 0.17, 0.24), skin),
            ellipsoid((-0.015, 0, 1.56), (0.21, 0.185, 0.21), hair),
        ]
        # Each part has the height of its joint, and how far it swings about it.
        parts = [(trunk, 0.0, 0.0)]
        for side in (-1, 1):
            leg = cylinder((0, side * 0.105, 0.05), (0.065, 0.1), HIP_M - 0.05, trousers)
            shoe = box((0.04, side * 0.105, 0), (0.26, 0.11, 0.08), hair, 0.035)
            arm = box((0, side * 0.245, 0.86), (0.12, 0.1, 0.58), shirt, 0.045)
            hand = ellipsoid((0, side * 0.245, 0.76), (0.09, 0.05, 0.14), skin)
            parts += [([leg, shoe], HIP_M, side * LEG_SWING), ([arm, hand], SHOULDER_M, -side * ARM_SWING)]
        self.piece: Piece = loose_piece([solid for solids, _, _ in parts for solid in solids])
        self._parts = [(tabulate(solids), joint_m, swing) for solids, joint_m, swing in parts]

    def solids_at(self, time_s: float) -> SolidTable:
        stride = math.sin(math.tau * STRIDES_HZ * time_s)
        dip_m = HIP_M * (1 - math.cos(stride * LEG_SWING))  # keeps the feet on the floor
        return assemble(
            (table, pose((0, 0, joint_m - dip_m), roll=stride * swing) @ pose((0, 0, -joint_m)))
            for table, joint_m, swing in self._parts
        )
