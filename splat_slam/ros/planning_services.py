"""Answers planners from the voxel layer, on a thread of its own, so that none waits for the mapper."""

import numpy as np
from geometry_msgs.msg import Point

from splat_slam.errors import InputError
from splat_slam.planning.paths import Outcome, check_path
from splat_slam.process import give_way
from splat_slam.ros.jobs import Jobs
from splat_slam.ros.messages import byte_field, float_field
from splat_slam.ros.node import SlamNode
from splat_slam.ros.space_builder import SpaceBuilder
from splat_slam.sensor.decode import to_camera
from splat_slam.srv import CheckPath, QueryDistance, ScoreViews

NICENESS = 5
MAX_WAITING = 32


class PlanningServices:
    def __init__(self, node: SlamNode, builder: SpaceBuilder) -> None:
        self._node, self._builder, self._jobs = node, builder, Jobs(node, MAX_WAITING)
        self._jobs.serve(QueryDistance, "query_distance", self._query_distance)
        self._jobs.serve(CheckPath, "check_path", self._check_path)
        self._jobs.serve(ScoreViews, "score_views", self._score_views)

    def run(self) -> None:
        give_way(NICENESS)
        while not self._node.stop.is_set():
            self._jobs.run_next(wait_s=0.1)

    def _query_distance(self, request: QueryDistance.Request, response: QueryDistance.Response) -> None:
        if len(request.points) % 3:
            raise InputError(f"points takes x, y and z for each, but has {len(request.points)} numbers")
        response.map_epoch, space = self._builder.space()
        found = space.distances(np.asarray(request.points, float).reshape(-1, 3), request.allow_unknown)
        response.distance, response.gradient = float_field(found.distance_m), float_field(found.gradient)
        response.known, response.voxel_size = byte_field(found.known), space.settings.voxel_m

    def _check_path(self, request: CheckPath.Request, response: CheckPath.Response) -> None:
        positions = np.array([(p.x, p.y, p.z) for p in (pose.position for pose in request.poses)]).reshape(-1, 3)
        response.map_epoch, space = self._builder.space()
        check = check_path(space, positions, request.radius, request.height, request.allow_unknown)
        response.safe, response.outcome = check.outcome is Outcome.SAFE, int(check.outcome)
        response.first, response.last, response.clearance = check.first, check.last, min(check.clearance_m, 1e9)
        response.position = Point(**dict(zip("xyz", check.position.tolist())))

    def _score_views(self, request: ScoreViews.Request, response: ScoreViews.Response) -> None:
        poses, camera = np.reshape(request.map_from_cameras, (-1, 4, 4)), to_camera(request.camera).covering_pinhole()
        response.map_epoch, space = self._builder.space()
        response.unseen_volume = float_field(space.unseen_volumes(poses, camera))
