"""Installs the library and its command line. ROS is not needed."""

from setuptools import find_packages, setup

setup(
    name="splat_slam",
    version="0.1.0",
    description="Online Gaussian SLAM for RGB-D cameras, at camera rate with or without a GPU",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["splat_slam", "splat_slam.*"]),
    package_data={"splat_slam": ["py.typed"], "splat_slam.evaluation": ["*.html"]},
    install_requires=[
        "gsplat==1.5.3",
        "jinja2>=3.1",
        "matplotlib>=3.7",
        "numba>=0.61",
        "numpy>=1.26",
        "opencv-python-headless>=4.10",
        "packaging",  # gsplat imports it without declaring it
        "pillow>=10.3",
        "pydantic>=2.7",
        "pyyaml>=6",
        "rich>=13",
        "safetensors>=0.4",
        "scipy>=1.14",
        "threadpoolctl>=3.2",
        "torch>=2.4",
        "typer>=0.15",
    ],
    entry_points={"console_scripts": ["splat-slam = splat_slam.cli.main:main"]},
)
