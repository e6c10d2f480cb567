"""Time Gauss-Newton steps of several sizes, as a share of the machine's float64 matrix-multiply rate."""

import os
from importlib.resources import files

import numpy as np
from floors import matmul_rate
from harness import RESULTS, print_table, save

import cwpinn

SIZES = [([12] * 6, 2048, 60), ([12] * 6, 32768, 12), ([20] * 6, 8192, 12), ([32] * 4, 16384, 6)]  # and steps
WARM_UP = 12  # steps. The points move from the ninth on.


def measure(layers: list[int], points: int, steps: int) -> dict:
    training = {"layers": layers, "points": points, "steps": WARM_UP + steps}
    solution = cwpinn.solve(cwpinn.load_problem(files("cwpinn") / "examples/burgers.toml", {"training": training}))
    ends = np.searchsorted(solution.history["step"], [WARM_UP, WARM_UP + steps])
    seconds, size = float(np.diff(solution.history["seconds"][ends])[0]) / steps, solution.pieces[0].model.size
    return {"parameters": size, "points": points, "seconds": seconds, "gflop": 1e-9 * size**2 * (points + size / 3)}


def main() -> None:
    runs, rate = [measure(*size) for size in SIZES], matmul_rate("float64") / 1e6
    save(RESULTS / "dense_steps.json", {"cores": len(os.sched_getaffinity(0)), "matmul_gflops": rate, "runs": runs})
    print(f"Large matrices multiply at {rate:.0f} GFLOP/s. A step counts as N P^2 + P^3 / 3 operations.")
    rows = [
        [
            f"{run['parameters']:,}",
            f"{run['points']:,}",
            f"{1000 * run['seconds']:.0f}",
            f"{run['gflop'] / run['seconds'] / rate:.0%}",
        ]
        for run in runs
    ]
    print_table(["Parameters", "Points", "ms per step", "Share of that rate"], rows)


if __name__ == "__main__":
    main()
