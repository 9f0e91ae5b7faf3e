"""`splat-slam doctor --ros`, against publishers of the test's own."""

import itertools
import shlex
import subprocess
import sys
import time

import numpy as np
from command import refusal, splat_slam
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Imu
from tf2_msgs.msg import TFMessage

from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.geometry.pose import T_BODY_OPTICAL
from splat_slam.ros import qos
from splat_slam.ros.messages import byte_field, camera_message, header, image_message, time_message, transform_message
from splat_slam.sensor.codec import encode_jpeg

CAMERA = Camera(Pinhole(64, 48, 50.0, 50.0, 31.5, 23.5))
COLOR, DEPTH_MM = np.full((48, 64, 3), 120, np.uint8), np.full((48, 64), 1500, np.uint16)
DOCTOR = "doctor", "--ros", "--seconds", 2


def drive(rig, messages, *static, profile=30):
    """Publishes `messages(number, stamp_ns)`, by topic, at 20 Hz. The first must name every topic."""
    publishers = {name: rig.node.create_publisher(type(each), name, profile) for name, each in messages(0, 1).items()}
    transforms = [transform_message(0, *each) for each in static]
    rig.node.create_publisher(TFMessage, "/tf_static", qos.STATIC_TRANSFORMS).publish(TFMessage(transforms=transforms))
    numbers = itertools.count()

    def publish():
        for name, message in messages(next(numbers), time.time_ns()).items():
            publishers[name].publish(message)

    rig.node.create_timer(0.05, publish)


def findings(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def assert_said(result, *expected):
    for start, text in expected:
        assert any(line.startswith(start) and text in line for line in findings(result)), (text, result.stdout)


def test_a_healthy_robot_gets_its_launch_line(rig):
    def messages(_, stamp_ns):
        stamp, imu = header(stamp_ns, "optical"), Imu(header=header(stamp_ns, "base_link"))
        imu.linear_acceleration.z = 9.8
        odometry = Odometry(header=header(stamp_ns, "odom"), child_frame_id="base_link")
        return {
            "/cam/rgb/image/compressed": CompressedImage(
                header=stamp, format="jpeg", data=byte_field(encode_jpeg(COLOR, 90))
            ),
            "/cam/rgb/camera_info": camera_message(stamp, CAMERA),
            "/cam/depth/image": image_message(header(stamp_ns + 5_000_000, "optical"), DEPTH_MM),
            "/odom": odometry,
            "/imu": imu,
            "/tf": TFMessage(transforms=[transform_message(stamp_ns, "odom", "base_link", np.eye(4))]),
            "/clock": Clock(clock=time_message(stamp_ns)),
        }

    drive(rig, messages, ("base_link", "optical", T_BODY_OPTICAL))
    result = splat_slam(*DOCTOR, "--set", "map_folder=my [bold]maps; $HOME")
    assert_said(
        result,
        ("ok Colour", "64x48 jpeg"),
        ("ok Depth", "typically 1.50 m"),
        ("ok Stamps", "+5 ms"),
        ("ok Transport", "lost 0 of"),
        ("ok Clock", "from /clock"),
    )
    assert not [line for line in findings(result) if line.startswith(("warning", "FAULT"))]
    command = shlex.split(result.stdout.splitlines()[-1])
    assert command[:4] == ["ros2", "launch", "splat_slam", "slam.launch.py"]
    assert dict(each.split(":=") for each in command[4:]) == {
        "color_topic": "/cam/rgb/image/compressed",
        "depth_topic": "/cam/depth/image",
        "camera_info_topic": "/cam/rgb/camera_info",
        "odom_topic": "/odom",
        "imu_topic": "/imu",
        "base_frame": "base_link",
        "tf_mode": "map_to_odom",
        "use_sim_time": "true",
        "map_folder": "my [bold]maps; $HOME",
    }


def test_several_faults_are_named_at_once_and_names_stay_text(rig):
    def messages(number, stamp_ns):
        stamp = header(stamp_ns := stamp_ns - 100 * 10**9, "[red]link[/]\x1b")
        color = {} if number % 3 else {"/cam/rgb/image": image_message(stamp, COLOR)}
        return color | {
            "/cam/rgb/camera_info": camera_message(stamp, CAMERA),
            "/cam/depth/image": image_message(header(stamp_ns + 700_000_000, "depth"), DEPTH_MM),
            "/odom": Odometry(header=stamp, child_frame_id="wheels"),
        }

    drive(rig, messages, ("base_link", "[red]link[/]\x1b", np.eye(4)), profile=qos_profile_sensor_data)
    rig.node.create_publisher(Imu, "/imu", 1)
    result = splat_slam(*DOCTOR, status=1)
    assert_said(
        result,
        ("FAULT Decoding", "no transform joins '[red]link[/]\\x1b' and 'depth'"),
        ("FAULT Transport", "FASTRTPS_DEFAULT_PROFILES_FILE"),
        ("FAULT Stamps", "depth is stamped +"),
        ("warning Clock", "stamped -100."),
        ("warning Frames", "taken as a body frame"),
        ("warning Odometry", "no transform joins 'wheels'"),
        ("warning IMU", "silent"),
    )
    assert "odom_topic" not in result.stdout
    assert "frame of its own" in result.stderr.splitlines()[-1]


def test_an_unclear_choice_is_listed_and_a_setting_makes_it(rig):
    def messages(_, stamp_ns):
        stamp = header(stamp_ns, "")
        return {
            **{f"/{name}/image": image_message(stamp, COLOR) for name in ("front", "rear")},
            "/rear/depth": image_message(stamp, DEPTH_MM // 500),
            "/rear/camera_info": CameraInfo(header=stamp, width=64, height=48),
        }

    drive(rig, messages)
    assert "/front/image, /rear/image" in refusal(*DOCTOR)
    assert_said(
        splat_slam(*DOCTOR, "--set", "input.color_topic=/rear/image", status=1),
        ("ok Colour", "/rear/image"),
        ("FAULT Depth", "input.depth_units_per_m"),
        ("FAULT Calibration", "focal lengths"),
        ("warning Frames", "name no frame"),
    )


def test_without_ros_there_is_one_line():
    script = "import sys; sys.modules['rclpy'] = None; from splat_slam.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "doctor", "--ros"], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "needs ROS 2" in line) == (1, True)
