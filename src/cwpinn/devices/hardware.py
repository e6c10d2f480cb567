"""What the plan needs to know of the machine. This file does not load JAX."""

from dataclasses import dataclass, field

import psutil


@dataclass(frozen=True)
class Hardware:
    memory: int = field(default_factory=lambda: psutil.virtual_memory().total)  # bytes, for each device
    accelerated: bool = False
    devices: int = 1
    description: str = "cpu"
