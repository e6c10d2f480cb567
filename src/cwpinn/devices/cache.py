"""JAX's compilations, kept between processes. That changes JAX's settings, so in Python the user must ask for it."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 2**28


def keep_compilations() -> None:
    """Reuse what earlier runs compiled. Call it before anything is compiled. The user's own JAX_* variables win."""
    import jax

    # An entry that cannot be read or written costs only its compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if not jax.config.values["jax_enable_compilation_cache"]:
        return
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError, RuntimeError):  # no home, or one that cannot be written
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cwpinn" / "jax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            _trim(folder)


def _trim(folder: Path) -> None:
    """Drop the oldest entries. JAX's own bound reads the whole folder at each write, and a kill can jam it for good."""
    total = 0
    for path, stat in sorted(((path, path.stat()) for path in folder.glob("*-cache")), key=lambda e: -e[1].st_mtime):
        total += stat.st_size
        if total > MOST_BYTES:
            path.unlink()
