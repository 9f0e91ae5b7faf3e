"""report.html: one page that needs no other file."""

import base64
from importlib.resources import files
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.evaluation.metrics import Metrics
from splat_slam.evaluation.plots import paint_depth
from splat_slam.evaluation.scores import ViewScores
from splat_slam.io.trajectory import format_stamp
from splat_slam.map.view import View
from splat_slam.sensor.codec import encode_jpeg
from splat_slam.sensor.frame import Frame

MAX_PICTURE_WIDTH = 640
JPEG_QUALITY = 88


class Comparison(NamedTuple):
    """A view of the map beside the frame taken there."""

    stamp: str
    scores: ViewScores
    pictures: dict[str, bytes]

    @staticmethod
    def of(view: View, frame: Frame, scores: ViewScores) -> "Comparison":
        depth_m = frame.depth * frame.depth_unit_m
        depths = {"Map depth": view.depth_m} | ({"Camera depth": depth_m} if depth_m.any() else {})
        known_m = depth_m[depth_m > 0] if depth_m.any() else view.depth_m[view.depth_m > 0]
        near_m, far_m = np.percentile(known_m, [1, 99]) if len(known_m) else (0, 1)
        pictures = {"Map": view.color, "Camera": frame.color}
        pictures |= {name: paint_depth(each, near_m, far_m) for name, each in depths.items()}
        return Comparison(format_stamp(frame.stamp_ns), scores, {name: _jpeg(each) for name, each in pictures.items()})


def report_page(metrics: Metrics, trajectory_svg: bytes, progress_svg: bytes, comparisons: list[Comparison]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(metrics=metrics, trajectory=trajectory_svg, progress=progress_svg, comparisons=comparisons)


def _jpeg(color: Array) -> bytes:
    scale = min(1, MAX_PICTURE_WIDTH / color.shape[1])
    return encode_jpeg(cv2.resize(color, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), JPEG_QUALITY)
