"""What measurements tell of their own noise, of the unknowns' uncertainty, and of whether the model fits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cwpinn.geometry import Domain
from cwpinn.problem.statements import Measurement

INSEPARABLE = 1e6  # the variance inflation from which a constant cannot be told from the others
MOST_NEIGHBOURS = 20_000
MULTIPLES = np.logspace(-2, 10, 49)  # of a penalty
MOST_DOMINANCE = 1e3
LEAST_GAIN = 0.5  # of chi-square


@dataclass(frozen=True)
class Posterior:
    """The normal equations' matrix, by its eigenvalues and vectors. Its inverse is the covariance, up to a factor."""

    values: np.ndarray  # [parameters]
    vectors: np.ndarray  # [parameters, parameters]

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Posterior":
        values, vectors = np.linalg.eigh(np.nan_to_num(matrix))
        return cls(np.maximum(values, 1e-16 * values[-1] + 1e-300), vectors)

    def inverse(self, last: int) -> np.ndarray:
        """Its block for the last few parameters."""
        rows = self.vectors[len(self.vectors) - last :]
        return rows / self.values @ rows.T

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Of the linear functions [K, parameters]."""
        projected = rows @ self.vectors
        return projected / self.values @ projected.T

    def sample(self, factor: float, rng: np.random.Generator) -> np.ndarray:
        return self.vectors @ (rng.standard_normal(len(self.values)) * np.sqrt(factor / self.values))

    def leverage(self, part: np.ndarray) -> float:
        """How many degrees of freedom are spent on the rows that add `part` to the matrix."""
        return float(np.sum(np.clip(np.sum(self.vectors * (part @ self.vectors), axis=0) / self.values, 0, 1)))

    def well_determined(self, prior: float) -> float:
        """How many directions the data and the equations settle, rather than the prior (MacKay's gamma)."""
        return float(np.sum(np.clip(1 - (prior + 1e-14 * self.values[-1]) / self.values, 0, 1)))


def likeliest_multiple(means: np.ndarray, covariance: np.ndarray, measured: int) -> float:
    """By what to multiply a penalty, so that the data is most probable; one if little is gained.

    The arguments are the posterior of the loss's rows in units of chi-square: `measured` of data, then the penalty's.
    The evidence for a further penalty is how much more it expects to be met after the data than before.
    """
    data, rest = slice(measured), slice(measured, None)
    undone = covariance[rest, data] @ np.linalg.pinv(np.eye(measured) - covariance[data, data], 1e-9, hermitian=True)
    after = means[rest], covariance[rest, rest]
    before = after[0] + undone @ means[data], after[1] + undone @ covariance[data, rest]

    def cost(mean: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, float]:
        variances, directions = np.linalg.eigh(spread)
        variances, more = np.clip(variances, 0, 1), MULTIPLES[:, None] - 1
        costs = more * (mean @ directions) ** 2 / (1 + more * variances) + np.log1p(more * variances)
        return costs.sum(axis=1), variances[-1]

    costs, dominance = cost(*after)
    costs -= cost(*before)[0]
    # Once the penalty outweighs all else in a direction, the evidence is flat, and rounding would decide.
    costs[(MULTIPLES > 1) & (MULTIPLES * dominance > MOST_DOMINANCE * (1 - dominance))] = np.inf
    return float(MULTIPLES[costs.argmin()]) if costs.min() < -LEAST_GAIN else 1.0


def inseparable(covariance: np.ndarray) -> np.ndarray:
    """Which free parameters are uncertain by their whole size, or are known only in a combination with others."""
    if not covariance.size:
        return np.zeros(0, bool)
    spread = np.sqrt(covariance.diagonal())
    inflation = np.linalg.pinv(covariance / np.outer(spread, spread), rcond=1e-15, hermitian=True).diagonal()
    return (spread > 1) | (inflation > INSEPARABLE)


def misfit(measurement: Measurement, residuals: np.ndarray, domain: Domain, floor: float) -> str:
    """Why the residuals [N], in the data's units, are not noise; or nothing. Those below `floor` do not count."""
    count, spread = len(residuals), math.sqrt(np.mean(residuals**2))
    if spread <= floor:
        return ""
    if measurement.noise is not None:
        residuals = residuals / measurement.noise
        ratio = math.sqrt(np.mean(residuals**2))
        if ratio > 1.3 + 4 / math.sqrt(2 * count):
            return f"the residuals of {measurement.name} are {ratio:.2g} times its stated noise"
        return ""
    likeness = _neighbours_likeness([measurement.points[name] for name in domain.names], residuals, domain)
    if likeness > max(0.5, 4.5 / math.sqrt(count)):
        return f"the residuals of {measurement.name} follow a pattern (neighbours correlate by {likeness:.2f})"
    return ""


def _neighbours_likeness(columns: Sequence[np.ndarray], residuals: np.ndarray, domain: Domain) -> float:
    from scipy.spatial import KDTree

    if len(residuals) < 3:
        return 0.0
    every = slice(None, None, -(-len(residuals) // MOST_NEIGHBOURS))
    points = np.column_stack(
        [row[every] / np.ptp(ends) for row, ends in zip(columns, domain.bounds.values(), strict=True)]
    )
    pairs = KDTree(points).query(points, k=2)[1]
    nearest = np.where(pairs[:, 0] == np.arange(len(points)), pairs[:, 1], pairs[:, 0])
    return float(np.mean(residuals[every] * residuals[every][nearest]) / np.mean(residuals[every] ** 2))
