"""The CPU rasteriser. It works on plain arrays and does not import torch."""
