"""The one call that the nodes use. It accepts no more than the real one does, so that what passes here runs there."""

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

NUMPY_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=PointField.INT8))


def create_cloud(header: Header, fields: list[PointField], points: np.ndarray) -> PointCloud2:
    layout = np.dtype({field.name: (NUMPY_TYPES[field.datatype], field.offset) for field in fields})
    if points.ndim != 1 or points.dtype != layout or any(field.count != 1 for field in fields):
        raise ValueError(f"Expected a flat array of {layout}, and fields with a count of 1.")
    cloud = PointCloud2(header=header, fields=fields, height=1, width=len(points), is_dense=False)
    cloud.point_step, cloud.row_step = layout.itemsize, points.nbytes
    cloud.data = array.array("B", memoryview(points).cast("B").tobytes())
    return cloud
