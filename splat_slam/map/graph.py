"""The anchors, and the measured poses between them."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import adjoint, from_twist, invert, normalize, to_twist, view_change
from splat_slam.map.keyframe import MAIN, WORLD, Keyframe, Source

# Drift grows with the distance through the graph, counted as `view_change` at this depth, plus doubt.
LENGTH_DEPTH_M, LENGTH_PER_SIGMA = 2.0, 10.0
REVISIT_M = 4.0
REACH = 6.0
"""Anchors closer than this agree well enough to be drawn together. Others need a loop to be closed first."""


@dataclass(frozen=True)
class Edge:
    first: int
    second: int
    T_first_second: Pose
    covariance: Array
    """Of a twist in the second's frame."""
    is_trusted: bool = True
    """Others count for little if they disagree with the rest."""

    @cached_property
    def length(self) -> float:
        doubt = LENGTH_PER_SIGMA * math.sqrt(self.covariance.diagonal().max())
        return view_change(self.T_first_second, LENGTH_DEPTH_M) + doubt

    def towards(self, second: int) -> Edge:
        if second == self.second:
            return self
        turn = adjoint(self.T_first_second)
        return Edge(self.second, second, invert(self.T_first_second), turn @ self.covariance @ turn.T, self.is_trusted)

    def then(self, onward: Edge) -> Edge:
        """One after the other."""
        turn, T = adjoint(invert(onward.T_first_second)), self.T_first_second @ onward.T_first_second
        return Edge(self.first, onward.second, T, turn @ self.covariance @ turn.T + onward.covariance, self.is_trusted)

    def beside(self, other: Edge) -> Edge:
        """Two measurements of the same pose as one. They share their errors, so the doubt does not shrink."""
        gain = self.covariance @ np.linalg.inv(self.covariance + other.covariance)
        change = gain @ to_twist(invert(self.T_first_second) @ other.T_first_second)
        surer = min(self, other, key=lambda each: each.covariance.trace())
        T = normalize(self.T_first_second @ from_twist(change))
        return replace(surer, T_first_second=T, is_trusted=self.is_trusted or other.is_trusted)


class AnchorGraph:
    """Each anchor is a node, or is tied to one. So the graph grows with the space mapped, and not with time."""

    def __init__(self) -> None:
        self.anchors: dict[int, Pose] = {WORLD: np.eye(4)}
        self.fragments: dict[int, int] = {}
        """Of each anchor that is not in MAIN."""
        self.hosts: dict[int, int] = {}
        """The node that each other anchor is tied to."""
        self.moved: set[int] = set()
        self._edges: dict[int, dict[int, Edge]] = {}
        self._guests: dict[int, list[int]] = {}
        self._near: dict[int, dict[int, float]] = {}

    def restore(
        self, anchors: dict[int, Pose], fragments: dict[int, int], hosts: dict[int, int], edges: Iterable[Edge]
    ) -> None:
        self.anchors, self.fragments, self.hosts = dict(anchors), dict(fragments), dict(hosts)
        self._edges = {node: {} for node in anchors if node != WORLD and node not in hosts}
        for guest, host in hosts.items():
            self._guests.setdefault(host, []).append(guest)
        for edge in edges:
            self.link(edge)

    def add(self, keyframe: Keyframe) -> None:
        node, parent = keyframe.id, keyframe.pose.anchor_id
        T = self.anchors[node] = normalize(keyframe.pose.in_world(self.anchors))
        placed = self.nodes_in(MAIN) if parent == WORLD or keyframe.source is Source.GIVEN else []
        parent = max(placed, default=WORLD) if parent == WORLD else parent
        self._edges[node] = {}
        self.moved.add(node)
        if keyframe.source is Source.GUESSED:
            self.fragments[node] = node
        elif parent != WORLD:
            self.link(Edge(parent, node, invert(self.anchors[parent]) @ T, keyframe.covariance))
            if parent in self.fragments:
                self.fragments[node] = self.fragments[parent]
        if keyframe.source is Source.GIVEN:  # it has no drift, so where it is says where it has been before
            near = self.near(node)
            gaps_m = {each: math.dist(self.anchors[each][:3, 3], T[:3, 3]) for each in placed if each not in near}
            if gaps_m and gaps_m[nearest := min(gaps_m, key=gaps_m.__getitem__)] < REVISIT_M:
                self.link(Edge(nearest, node, invert(self.anchors[nearest]) @ T, keyframe.covariance))

    def link(self, edge: Edge) -> None:
        for _ in range(2):
            if (host := self.node_of(edge.second)) != edge.second:
                tie = invert(self.anchors[edge.second]) @ self.anchors[host]
                edge = edge.then(Edge(edge.second, host, tie, np.zeros((6, 6))))
            edge = edge.towards(edge.first)
        if edge.first != edge.second:
            if known := self._edges[edge.first].get(edge.second):
                edge = edge.beside(known.towards(edge.second))
            self._edges[edge.first][edge.second] = self._edges[edge.second][edge.first] = edge
            self._near.clear()

    def tie(self, node: int, host: int) -> None:
        """From now on the node moves with the host, which takes over its edges."""
        guests = [node, *self._guests.pop(node, ())]
        self._guests.setdefault(host, []).extend(guests)
        self.hosts.update(dict.fromkeys(guests, host))
        for other, edge in self._edges.pop(node).items():
            del self._edges[other][node]
            self.link(edge)
        self._near.clear()

    def move(self, node: int, T_world_node: Pose) -> None:
        correction = T_world_node @ invert(self.anchors[node])
        for anchor in node, *self._guests.get(node, ()):
            self.anchors[anchor] = T_world_node if anchor == node else normalize(correction @ self.anchors[anchor])
            self.moved.add(anchor)

    def rename(self, names: dict[int, int]) -> None:
        """Puts the anchors of some fragments into others."""
        for anchor in self.anchors.keys() - {WORLD}:
            if (name := names.get(self.fragment_of(anchor))) is not None:
                self.fragments[anchor] = name
                self.moved.add(anchor)
        self.fragments = {anchor: name for anchor, name in self.fragments.items() if name != MAIN}

    def node_of(self, anchor: int) -> int:
        return self.hosts.get(anchor, anchor)

    def fragment_of(self, anchor: int) -> int:
        return self.fragments.get(anchor, MAIN)

    def nodes_in(self, fragment: int) -> list[int]:
        return [node for node in self._edges if self.fragment_of(node) == fragment]

    def edges(self, nodes: Iterable[int] | None = None) -> list[Edge]:
        """Those that touch the nodes, or all."""
        lists = self._edges.values() if nodes is None else (self._edges[node] for node in nodes)
        return list({id(edge): edge for edges in lists for edge in edges.values()}.values())

    def near(self, anchor: int) -> dict[int, float]:
        """The nodes within REACH, nearest first, with their distances."""
        if (node := self.node_of(anchor)) not in self._near:
            self._near[node] = self._search(node, REACH)[0]
        return self._near[node]

    def way(self, first: int, second: int) -> Edge:
        """The shortest way between two nodes of a fragment, as one edge."""
        onward = self._search(second, math.inf)[1]
        way = Edge(first, first, np.eye(4), np.zeros((6, 6)))
        while way.second != second:
            way = way.then(self._edges[way.second][onward[way.second]].towards(onward[way.second]))
        return way

    def _search(self, start: int, reach: float) -> tuple[dict[int, float], dict[int, int]]:
        """Dijkstra's distances, and the node before each."""
        distances: dict[int, float] = {}
        previous, waiting = {}, [(0.0, start, start)]
        while waiting:
            distance, node, before = heapq.heappop(waiting)
            if node not in distances:
                distances[node], previous[node] = distance, before
                for other, edge in self._edges[node].items():
                    if other not in distances and distance + edge.length < reach:
                        heapq.heappush(waiting, (distance + edge.length, other, node))
        return distances, previous
