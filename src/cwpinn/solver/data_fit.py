"""A fit to measurements. It weighs them against the equations, and chooses the smoothing, from the data itself."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from cwpinn.estimate.evidence import LEAST_NOISE, Evidence, weigh_evidence
from cwpinn.estimate.linearised import Estimate
from cwpinn.plan.terms import data_term
from cwpinn.plan.unknowns import is_underdetermined, value_and_slope
from cwpinn.solver.fit import Fit

FIRST_NOISE = 0.03  # of a column's size, until its residuals tell
FIRST_STIFFNESS = 0.01  # chi-square of a slope on an open side that is as large as the field's scales suggest
SHARES = (1e-6, 3.0)  # the least and the most factor on the data's mean square
STRICT = 1e-4  # the most that it keeps where the equations and conditions alone decide the fields
PLATEAU = 1.3  # a fall of the loss between checks that counts as none
NOTICEABLE = 1.5  # a change of a factor, after which the fit has to settle anew
SLACK = 0.03  # of chi-square, that the equations may keep
BALANCE = 0.3  # the equations' loss over the data's, where neither can be met exactly
FEW_STEPS = 3  # between checks, on many rows
TRIAL_ROWS = 4096  # of each column, on which a fit to many times more is first settled


class DataFit(Fit):
    """The data counts heavily at first, so that the fields follow it from any guess. Its share then falls until the
    equations hold as if exactly, or until they can only be met at the data's expense."""

    evidence: Evidence | None = None
    share = SHARES[1]
    settled = False
    ratio = math.inf  # the equations' loss over the data's, when the share last fell

    def prepare(self) -> None:
        recipe = self.trainer.recipe
        self.smooths = recipe.tunes_data and is_underdetermined(self.problem)
        self.sizes = np.array([term.sizes[0] for term in self.trainer.stage.terms if term.kind == "data"])
        self.stiffness = np.array([FIRST_STIFFNESS for term in self.trainer.stage.terms if term.kind == "slopes"])
        self.total = sum(len(one.values) for one in self.problem.data)
        self.many = recipe.tunes_data and max(len(one.values) for one in self.problem.data) > 4 * TRIAL_ROWS
        self._take(trial=self.many and recipe.steps is None)
        if recipe.tunes_data:
            stated = [one.noise_level or 0.0 for one in self.columns]
            self._weigh(np.where(stated, np.array(stated) / self.sizes, FIRST_NOISE), precision=1.0)

    def _take(self, trial: bool) -> None:
        """Fit a sample of the rows, or all of them."""
        self.trial, self.columns = trial, [one.thinned(TRIAL_ROWS) if trial else one for one in self.problem.data]
        self.counts = np.array([len(one.values) for one in self.columns])
        if self.many:
            self.trainer.take_data([data_term(one).draw for one in self.columns])

    @property
    def part(self) -> float:
        """Of all rows. A sample is fitted as closely as they will need, so that few steps are left to take on them."""
        return self.counts.sum() / self.total

    @property
    def interval(self) -> int:
        return FEW_STEPS if self.many and not self.trial else super().interval

    def _weigh(self, noise: np.ndarray, precision: float) -> float:
        """Set the factors for these scaled noise levels. Returns the largest factor by which one of them changed."""
        trainer = self.trainer
        before = np.array([*trainer.data_factors, trainer.prior])
        unit = self.share * np.average(noise**2, weights=self.counts) / self.counts.sum()
        trainer.data_factors, trainer.prior = (
            (unit * self.counts / noise**2).tolist(),
            float(unit * precision * self.smooths),
        )
        trainer.slope_factors = (unit * self.stiffness).tolist()
        trainer.redraw()
        after = np.array([*trainer.data_factors, trainer.prior])
        if len(before) < len(after):
            return math.inf
        return float(np.exp(np.abs(np.log((after + 1e-300) / (before + 1e-300))).max()))

    def measure(self) -> Estimate:
        believed = self.evidence.noise if self.evidence else (FIRST_NOISE * self.sizes).tolist()
        estimate, self.evidence = weigh_evidence(self.problem, self.columns, self.trainer, self.tolerance, believed)
        return estimate

    def check(self, keep_latest: bool = False) -> None:
        super().check(keep_latest=True)
        if keep_latest:
            return
        still = self._is_still()
        flat = len(self.checks) > 1 and self.checks[-2].loss < PLATEAU * self.checks[-1].loss
        changed = self.trainer.recipe.tunes_data and (still or flat) and self._retune() > NOTICEABLE
        self.settled = still and not changed
        if changed:
            self.checks = []
        if self.trial and self.settled:
            self._end_trial()

    def grow(self) -> bool:
        grew = super().grow()
        if self.trial and not grew:
            self._end_trial()
            return True
        return grew

    def _end_trial(self) -> None:
        self._take(trial=False)
        self._weigh(self._noise(), self._precision())
        self.settled, self.checks = False, []

    def _is_still(self) -> bool:
        """Whether the change still to come is within the tolerance, or small beside the uncertainty from the noise."""
        estimate, evidence = self.estimate, self.evidence
        assert estimate and evidence
        values, near = value_and_slope(self.piece.model, self.piece.theta), 0.2 * math.sqrt(self.part)
        return all(
            change <= max(self.tolerance**2 * estimate.squares[name], near**2 * estimate.errors[name])
            for name, change in estimate.own_errors.items()
        ) and all(
            change <= max(self.tolerance * abs(values[name][0]), near * evidence.deviations.get(name, 0.0))
            for name, change in estimate.constants.items()
            if name not in evidence.inseparable
        )

    def _retune(self) -> float:
        evidence = self.evidence
        assert evidence
        ratio = evidence.physics / max(evidence.data, 1e-300)
        # If a fall raised the ratio, it is the networks that limit the equations, and not the data's pull. A field
        # that only the data decides would then bend to hide the networks' own error, so it gets less patience.
        helped = self.ratio * (1.5 if self.smooths else 5)
        if not self.smooths and self.share > STRICT:
            self.share = max(0.03 * self.share, STRICT)
        elif ratio > 3 * BALANCE and self.smooths:
            self.share = min(self.share * min(ratio / BALANCE, 3), SHARES[1])
        elif ratio < min(BALANCE / 2, helped) and evidence.physics > SLACK * self.part * evidence.unit:
            self.ratio = min(ratio, self.ratio) if self.smooths else ratio
            self.share = max(self.share * max(ratio / BALANCE, 0.03), SHARES[0])
        change = self._weigh(self._noise(), self._precision())
        # The open sides come last, since the evidence on them is only as good as the other factors.
        if change > NOTICEABLE or all(one == 1 for one in evidence.multiples):
            return change
        self.stiffness = self.stiffness * evidence.multiples
        self._weigh(self._noise(), self._precision())
        return math.inf

    def _noise(self) -> np.ndarray:
        assert self.evidence
        noise = np.maximum(np.array(self.evidence.noise) / self.sizes, LEAST_NOISE * self.tolerance)
        # A column that happens to fit very well must not silence the others.
        return np.where([one.noise is None for one in self.problem.data], np.maximum(noise, noise.max() / 100), noise)

    def _precision(self) -> float:
        """Of the prior on the weights, by MacKay's rule."""
        assert self.evidence
        theta = self.piece.theta[: self.piece.model.starts[-1]]
        return self.evidence.determined / float(theta @ theta)

    def meets(self, aim: float) -> bool:
        return self.settled

    def record(self) -> dict[str, Any]:
        evidence = self.evidence and asdict(self.evidence)
        return super().record() | {
            "evidence": evidence,
            "share": self.share,
            "ratio": self.ratio,
            "settled": self.settled,
            "stiffness": self.stiffness,
            "slope_factors": self.trainer.slope_factors,
            "rows": int(self.counts.sum()),
        }

    def restore(self, record: Mapping[str, Any]) -> None:
        self._take(trial=record["rows"] < self.total)
        self.stiffness, self.trainer.slope_factors = record["stiffness"], record["slope_factors"]
        super().restore(record)
        self.evidence = record["evidence"] and Evidence(**record["evidence"])
        self.share, self.ratio, self.settled = record["share"], record["ratio"], record["settled"]
