"""Installs the library and its command line. ROS is not needed."""

from pathlib import Path

from setuptools import find_packages, setup

listed = Path(__file__).parent / "requirements" / "runtime.in"
requirements = [line.partition("#")[0].strip() for line in listed.read_text().splitlines()]

setup(
    name="splat_slam",
    version="0.1.0",
    description="Online Gaussian SLAM for RGB-D cameras, at camera rate with or without a GPU",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["splat_slam", "splat_slam.*"]),
    package_data={"splat_slam": ["py.typed"], "splat_slam.evaluation": ["*.html"]},
    install_requires=[line for line in requirements if line],
    data_files=[("share/splat_slam/requirements", ["requirements/runtime.in"])],  # which also puts it in the sdist
    entry_points={"console_scripts": ["splat-slam = splat_slam.cli.main:main"]},
)
