"""Prints docs/settings.md from the declarations of the settings."""

import json

from splat_slam.config.load import declared
from splat_slam.config.nodes import NodeSettings

INTRODUCTION = """# Settings

The defaults are meant for every camera. To change one, pass `--set sensor.max_depth_m=4`, or `--config FILE`:

```yaml
sensor:
  max_depth_m: 4
```

`--set` wins over the file, and `null` unsets. A run writes the settings that it used to `config.yaml`. The `scene`
settings apply only to the generated room. `make docs` writes this page.

| Setting | Default | Range | Meaning |
|---|---|---|---|"""
NODES = """
## ROS parameters

Every node takes all the settings above and below as parameters, under the same names, so one file serves them all:
`params_file:=FILE`, in the form of `config/default.yaml`. They are read at the start. An unknown name or a bad value
stops the node with one line.

| Parameter | Default | Range | Meaning |
|---|---|---|---|"""
BOUNDS = {"gt": ">", "ge": "≥", "le": "≤"}

print(INTRODUCTION)
core = dict(declared())
for number, (name, field) in enumerate(declared(NodeSettings)):
    if number == len(core):
        print(NODES)
    limits = [
        f"{sign} {getattr(each, key)}" for key, sign in BOUNDS.items() for each in field.metadata if hasattr(each, key)
    ]
    default = "unset" if field.default is None else json.dumps(field.default)
    print(f"| `{name}` | {default} | {', '.join(limits)} | {field.description} |")
