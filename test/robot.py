"""The other side of the nodes' topics: a camera, a robot's transforms, and whoever listens."""

import time

import numpy as np
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import ListParameters
from scenes import room
from sensor_msgs.msg import CameraInfo, Image
from splat_slam.msg import Keyframe, Status
from splat_slam.srv import Relocalize
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

from splat_slam.geometry.pose import invert, to_twist
from splat_slam.ros import qos
from splat_slam.ros.messages import camera_message, header, image_message, to_pose, transform_message
from splat_slam.sensor.decode import to_ns
from splat_slam.sensor.frame import millimetres

OPTICAL = "camera_optical"


class Robot:
    def __init__(self, rig, image_qos=qos.IMAGES, info_qos=qos.IMAGES, frames=60):
        self.rig, (self.recording, self.frames) = rig, room(frames=frames)
        self.truth = self.recording.ground_truth().T_world_camera
        self.statuses, self.odometry = rig.record(Status, "status"), rig.record(Odometry, "odometry")
        self.tf = rig.record(TFMessage, "/tf")
        self.color, self.depth = (rig.node.create_publisher(Image, f"{n}/image", image_qos) for n in ("color", "depth"))
        self.info = rig.node.create_publisher(CameraInfo, "color/camera_info", info_qos)
        self._transforms = {
            False: rig.node.create_publisher(TFMessage, "/tf", qos.TRANSFORMS),
            True: rig.node.create_publisher(TFMessage, "/tf_static", qos.STATIC_TRANSFORMS),
        }

    def connect(self, calibrate=True):
        meet(self.rig)
        publishers = self.color, self.depth, self.info
        self.rig.wait_for(lambda: all(each.get_subscription_count() for each in publishers), "the tracker")
        if calibrate:
            self.calibrate()
        return self

    def calibrate(self):
        self.info.publish(camera_message(header(0, ""), self.recording.camera))
        self.settle()

    def settle(self, node="tracking"):
        settle(self.rig, node)

    def watch_keyframes(self):
        self.keyframes = []
        self.rig.node.create_subscription(Keyframe, "keyframe", lambda m: m.id and self.keyframes.append(m), 1000)
        return self

    def wait_for_mapper(self):
        """Until it has every keyframe. Watch them from before connecting."""
        self.settle()  # a keyframe leaves after its frame's status
        self.rig.wait_for(
            lambda: self.keyframes and self.rig.health("mapping").get("keyframes") == str(self.keyframes[-1].id),
            "the keyframes",
        )

    def wait_for_map(self, *replicas):
        self.wait_for_mapper()
        self.rig.wait_until_settled(*replicas)

    def images(self, index, depth_delay_ns=0):
        frame = self.frames[index]
        depth = millimetres(np.float32(frame.depth * frame.depth_unit_m))
        stamps = header(frame.stamp_ns, OPTICAL), header(frame.stamp_ns + depth_delay_ns, OPTICAL)
        return image_message(stamps[0], frame.color), image_message(stamps[1], depth)

    def publish(self, color, depth):
        self.depth.publish(depth)
        self.color.publish(color)

    def send(self, color, depth):
        """Returns the tracker's status for this pair."""
        seen = len(self.statuses)
        self.publish(color, depth)
        return self.rig.wait_for(
            lambda: next(
                (s for s in self.statuses[seen:] if s.header.stamp == color.header.stamp and s.latency_s), None
            ),
            "the frame's status",
        )

    def play(self, indices):
        return [self.send(*self.images(index)).state for index in indices]

    def play_until_good(self, indices):
        """Returns the index of the frame that was found."""
        for index in indices:
            if self.play([index]) == [Status.GOOD]:
                return index
            self.wait_for_fix()
        raise AssertionError("the camera was not found")

    def wait_for_fix(self):
        """Until the mapper, if there is one, has answered what the tracker asked. It takes requests in turn."""
        self.settle()
        if self.rig.health("mapping"):
            self.rig.call(Relocalize, "relocalize")

    def odometry_at(self, index):
        stamp_ns = self.frames[index].stamp_ns
        return self.rig.wait_for(lambda: next((m for m in self.odometry if to_ns(m.header.stamp) == stamp_ns), None))

    def pose(self, index):
        return to_pose(self.odometry_at(index).pose.pose)

    def drift(self, first, last):
        """How far the published motion between two frames is from the true one, for a robot that is only a camera."""
        return difference(invert(self.pose(first)) @ self.pose(last), invert(self.truth[first]) @ self.truth[last])

    def broadcast(self, parent, child, T, index=None):
        """Static unless a frame's index gives it a time."""
        stamp_ns = 0 if index is None else self.frames[index].stamp_ns
        self._transforms[index is None].publish(TFMessage(transforms=[transform_message(stamp_ns, parent, child, T)]))

    def edge(self, parent, child):
        found = (each for message in list(self.tf) for each in message.transforms)
        return [each for each in found if (each.header.frame_id, each.child_frame_id) == (parent, child)]

    def edges(self):
        return {(each.header.frame_id, each.child_frame_id) for message in list(self.tf) for each in message.transforms}


def meet(rig, kind=SetBool, service="pause"):
    """Until the rig and a node know all of each other's topics, so that a message sent only once is heard.

    A publisher's count of subscribers tells of one side alone. But DDS announces a process's ends in the order that it
    made them, so an answer to a new client, from the node's last service, vouches for all the earlier ones.
    """
    client, calls = rig.node.create_client(kind, service), []
    rig.wait_for(client.service_is_ready, f"the service {service}")

    def is_answered():
        if not calls or time.monotonic() - calls[-1][0] > 1:  # an answer that finds no reader yet is dropped
            calls.append((time.monotonic(), client.call_async(kind.Request())))
        return any(call.done() for _, call in calls)

    rig.wait_for(is_answered, f"an answer from {service}")


def settle(rig, node="tracking"):
    """Until the node has heard all that was sent, and has reported on itself since."""
    rig.call(ListParameters, f"{node}/list_parameters", prefixes=["none"])
    for _ in range(2):
        before = rig.health(node)
        rig.wait_for(lambda before=before: rig.health(node) is not before)


def difference(A, B):
    return np.abs(to_twist(invert(A) @ B)).max()


def pixels(image):
    kind = {"rgb8": np.uint8, "32FC1": np.float32}[image.encoding]
    return np.frombuffer(image.data, kind).reshape(image.height, image.width, -1).squeeze()


def complaint(rig, node, text):
    return rig.wait_for(
        lambda: text in (message := rig.health(node).get("message", "")) and message, f"{node} to say {text!r}"
    )


def counter(rig, node, name):
    return int(rig.wait_for(lambda: rig.health(node).get(name), f"{node} to count {name}"))
