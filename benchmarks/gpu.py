"""Measure an accelerator beside the CPU: Burgers' equation to 1e-8 within two minutes, and the time of a step."""

import argparse
import sys

from harness import print_table
from measuring import Log, call

STEPS = {
    "Adam, 1e4 points": ("adam", 10**4),
    "Adam, 1e6 points": ("adam", 10**6),
    "Gauss-Newton, 1e5 points": ("gauss-newton", 10**5),
}


def devices() -> dict:
    import jax

    return {"platform": jax.default_backend(), "kinds": ", ".join(one.device_kind for one in jax.devices())}


def burgers(seconds: float, seed: int) -> dict:
    import numpy as np
    from cases import cole_hopf

    import cwpinn

    solution = cwpinn.solve(cwpinn.load_problem(_file()), tolerance=1e-8, time_limit=seconds, seed=seed)
    x, t = np.random.default_rng(0).random((2, 90_000)) * [[2], [1]] - [[1], [0]]
    exact = cole_hopf(x, t)
    return solution.result | {"error": float(np.linalg.norm(solution(x=x, t=t)["u"] - exact) / np.linalg.norm(exact))}


def _file() -> str:
    from importlib.resources import files

    return str(files("cwpinn") / "examples" / "burgers.toml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu-only", action="store_true")
    arguments, log, rows = parser.parse_args(), Log("gpu"), []
    if call("gpu.devices")["platform"] == "cpu" and not arguments.cpu_only:
        sys.exit("JAX finds no accelerator. Install its build for yours, as in: pip install 'jax[cuda13]'")
    for settings in [*[{}] * (not arguments.cpu_only), {"JAX_PLATFORMS": "cpu"}]:
        kinds = call("gpu.devices", settings=settings)["kinds"]
        for seed in range(arguments.seeds):
            found = call("gpu.burgers", arguments.seconds, seed, settings=settings)
            log.add(found | {"devices": kinds})
            rows.append([kinds, f"Burgers, seed {seed}", f"{found['error']:.1e} after {found['wall_seconds']:.0f} s"])
        for title, (optimizer, points) in STEPS.items():
            found = call("scaling_jobs.step", _file(), optimizer, points, settings=settings)
            log.add(found | {"devices": kinds})
            rows.append([kinds, title, f"{1000 * found['seconds']:.3g} ms a step"])
    print_table(["Devices", "Job", "Result"], rows)


if __name__ == "__main__":
    main()
