"""Relative L2 error against wall time, start-up included, in float64: cwpinn's defaults beside its peers."""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
from cases import CASES
from harness import HERE, RESULTS, Contender, parser_with_peers, print_table, read_answer, save

RACE = {
    "DeepXDE, Adam then L-BFGS": Contender("deepxde", {}),
    "jinns, natural gradient": Contender("jinns", {"adaptive": False}),
    "jinns, natural gradient, RAR-D": Contender("jinns", {"adaptive": True}),
    "scimba, ENG": Contender("scimba_jax", {"adaptive": False}),
    "scimba, ENG, adaptive damping": Contender("scimba_jax", {"adaptive": True}),
    "cwpinn": Contender("cwpinn", {}),
}
ABLATION = {f"cwpinn, {method}": Contender("cwpinn", {"method": method}) for method in ["cwp", "uniform", "rad"]}

Curves = dict[str, list[np.ndarray]]  # per contender and seed, (snapshots, 3): seconds, step, error


def run(name: str, problem: str, seed: int, seconds: float, peers_python: Path) -> np.ndarray:
    """One run's curve, from its file if it was run before. Where there is no solution the error is infinite."""
    slug = re.sub(r"\W+", "-", name.lower())
    path = RESULTS / "race" / f"{problem}-{seconds:g}s-{slug}-seed{seed}.json"
    if not path.exists():
        print(f"{problem}: {name}, seed {seed}", file=sys.stderr)
        job = {"seed": seed, "seconds": seconds, "launched": time.time()}
        with (RACE | ABLATION)[name].start(peers_python, problem=problem, race=job) as worker:
            save(path, read_answer(name, worker))
    curve = np.array([[0, 0, None], *json.loads(path.read_text())], dtype=float)
    return np.where(np.isnan(curve), np.inf, curve)


def summary(runs: list[np.ndarray]) -> dict[str, float]:
    """Medians over the seeds."""
    return {
        "steps": np.median([curve[-1, 1] for curve in runs]),
        "final": np.median([curve[-1, 2] for curve in runs]),
        "lowest": np.median([curve[:, 2].min() for curve in runs]),
    }


def report(curves: Curves) -> None:
    summaries = {name: summary(runs) for name, runs in curves.items()}
    best = min(row["final"] for row in summaries.values())
    rows = []
    for name, row in summaries.items():
        by_seed = ", ".join(f"{curve[-1, 2]:.1e}" for curve in curves[name])
        errors = [f"{row['final']:.1e}", f"{row['final'] / best:.1f}x", by_seed, f"{row['lowest']:.1e}"]
        rows.append([name, f"{row['steps']:.0f}", *errors])
    print_table(["Solver", "Steps", "Final error", "Final / best", "By seed", "Lowest error on the way"], rows)


def compare_with_best_peer(curves: Curves, seconds: float) -> None:
    peers = {name: summary(runs) for name, runs in curves.items() if RACE[name].is_peer}
    ours = summary(curves["cwpinn"])["final"]
    rows = []
    for measure in ["final", "lowest"]:  # a peer's error may rise again, so its lowest is the harder mark
        error, name = min((row[measure], name) for name, row in peers.items())
        reached = np.median([curve[curve[:, 2] <= error, 0].min(initial=np.inf) for curve in curves["cwpinn"]])
        when = f"{reached:.1f} s ({reached / seconds:.0%} of the time)" if np.isfinite(reached) else "never"
        rows.append([f"{name}: {measure}", f"{error:.1e}", when, f"{error / ours:.1f}x"])
    print_table(["Best peer", "Error", "cwpinn reaches it at", "That error / cwpinn's final"], rows)


def draw(curves: Curves, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    for colour, (name, runs) in enumerate(curves.items()):
        lines = [axes.semilogy(curve[:, 0], curve[:, 2], f"C{colour}", linewidth=1.3)[0] for curve in runs]
        lines[0].set_label(name)
    axes.set(title=title, xlabel="Wall time, start-up included (s)", ylabel="Relative L2 error", xlim=(0, None))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = parser_with_peers(__doc__)
    parser.add_argument("--problem", choices=[name for name in CASES if CASES[name].exact], default="burgers")
    parser.add_argument("--ablation", action="store_true", help="race cwpinn's cwp, uniform and rad instead")
    parser.add_argument("--seeds", type=int, default=3, help="how many (default 3)")
    parser.add_argument("--seconds", type=float, default=60, help="for each run (default 60)")
    arguments = parser.parse_args()
    problem, seconds = arguments.problem, arguments.seconds

    curves = {name: [] for name in (ABLATION if arguments.ablation else RACE)}
    for seed in range(arguments.seeds):
        for name, runs in curves.items():
            runs.append(run(name, problem, seed, seconds, arguments.peers_python))

    print(f"{problem.capitalize()}, {seconds:g} s a run; medians over {arguments.seeds} seed(s).")
    report(curves)
    if not arguments.ablation:
        compare_with_best_peer(curves, seconds)
    picture = ("ablation" if arguments.ablation else "race") + ("" if problem == "burgers" else f"-{problem}")
    draw(curves, f"{problem.capitalize()}: one line per seed", HERE.parent / "docs/images" / f"{picture}.png")


if __name__ == "__main__":
    main()
