"""The highest angular frequency to expect along each coordinate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.linalg
import sympy

from cwpinn.geometry import Domain
from cwpinn.plan.probe import Probe
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.statements import Measurement
from cwpinn.problem.symbols import partial, symbol

MOST_ROWS, MOST_PERIODS = 4096, 100  # searched for a tone

Coefficients = list[tuple[int, int, tuple[str, ...], float]]  # equation, field, derivative and its coefficient


def stated_frequencies(probes: Sequence[Probe], domain: Domain) -> dict[str, float]:
    """From the sines and cosines in conditions, sources and coefficients."""
    highest = dict.fromkeys(domain.names, 0.0)
    for probe in probes:
        for wave in probe.residual.atoms(sympy.sin, sympy.cos):
            phase = wave.args[0]
            if {one.name for one in phase.free_symbols} <= set(domain.names):
                for name in domain.names:
                    rate = np.abs(evaluate(partial(phase, symbol(name)), probe.points))
                    # A quantile, since an angle about a corner turns ever faster near it.
                    highest[name] = max(highest[name], float(np.quantile(np.nan_to_num(rate), 0.9)))
    return highest


def measured_frequency(data: Sequence[Measurement], name: str, domain: Domain) -> float:
    """Twice the frequency of the strongest tone in the sensors' records along a coordinate, to allow for a harmonic."""
    highest, length = 0.0, float(np.ptp(domain.bounds[name]))
    for column in data:
        rows = np.random.default_rng(0).permutation(len(column.values))[:MOST_ROWS]
        along = column.points[name][rows]
        others = [column.points[other][rows] for other in domain.names if other != name]
        _, sensor, counts = np.unique(np.array([0 * along, *others]), axis=1, return_inverse=True, return_counts=True)
        if np.median(counts) < 16:
            continue
        swing = column.values[rows] - (np.bincount(sensor, column.values[rows]) / counts)[sensor]
        tones = 2 * np.pi / length * np.arange(1, min(np.median(counts) / 2, MOST_PERIODS), 0.25)
        power = np.array(
            [
                sum(np.sum(np.bincount(sensor, swing * wave(tone * along)) ** 2 / counts) for wave in (np.cos, np.sin))
                for tone in tones
            ]
        )
        strongest = float(tones[power.argmax()])
        if 2 * power.max() > 0.3 * (swing @ swing) and strongest * length > 4 * np.pi:
            highest = max(highest, 2 * strongest)
    return highest


def natural_frequencies(
    equations: Sequence[Probe], offsets: Mapping[str, float], stated: Mapping[str, float], domain: Domain
) -> dict[str, float]:
    """The stated frequencies, raised to those of the waves that the linearised equations carry."""
    highest, at_rest = dict(stated), dict.fromkeys(domain.names, 0.0)
    for name in domain.names:
        across = at_rest | {other: stated[other] for other in domain.names if other == domain.time}
        if name == domain.time:
            across |= {other: max(stated[other], math.pi / np.ptp(domain.bounds[other])) for other in domain.space}
        elif domain.time and not stated[domain.time]:
            continue  # nothing drives waves in space
        by_point = characteristic_roots(equations, offsets, name, across, domain)
        waves = [np.abs(roots.imag)[np.abs(roots.imag) > np.abs(roots.real)].max(initial=0.0) for roots in by_point]
        # The median, since coefficients grow without bound near an axis.
        highest[name] = max(highest[name], float(np.median(waves)) if waves else 0.0)
    return highest


def characteristic_roots(
    equations: Sequence[Probe], offsets: Mapping[str, float], name: str, across: Mapping[str, float], domain: Domain
) -> list[np.ndarray]:
    """The s for which exp(s * name), times waves of the frequencies `across` in the other coordinates, solves the
    equations, linearised about the offsets and with their coefficients frozen at each of a few points."""
    fields, roots = list(offsets), []
    slopes = [probe.slopes_at_rest(offsets) for probe in equations]
    for point in range(min(8, equations[0].count) if len(fields) == len(equations) else 0):
        entries = [
            (row, fields.index(one.field), one.orders, float(slope[point]))
            for row, pairs in enumerate(slopes)
            for one, slope in pairs
        ]
        roots.append(_roots(entries, len(fields), name, across, float(np.ptp(domain.bounds[name]))))
    return roots


def _roots(entries: Coefficients, size: int, name: str, across: Mapping[str, float], length: float) -> np.ndarray:
    degree = max((orders.count(name) for _, _, orders, _ in entries), default=0)
    matrices = np.zeros((degree + 1, size, size), complex)
    for row, column, orders, coefficient in entries:
        factor = math.prod(1 / length if other == name else 1j * across[other] for other in orders)
        matrices[orders.count(name), row, column] += coefficient * factor
    if not degree or not np.isfinite(matrices).all():
        return np.zeros(0, complex)
    for axis in ((0, 2), (0, 1)):  # rows and columns come in any units
        matrices /= np.maximum(np.abs(matrices).max(axis=axis, keepdims=True), 1e-300)
    companion, leading = np.eye(degree * size, k=size, dtype=complex), np.eye(degree * size, dtype=complex)
    companion[-size:], leading[-size:, -size:] = -np.hstack(list(matrices[:-1])), matrices[-1]
    with np.errstate(all="ignore"):
        roots = scipy.linalg.eigvals(companion, leading)
    return roots[np.abs(roots) < 1e9] / length
