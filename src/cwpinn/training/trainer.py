"""The one training loop: any optimiser, with any weighting and sampler, on one stage."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from cwpinn.devices.sharding import Devices
from cwpinn.methods.catalogue import method_of
from cwpinn.methods.convolution import ball_offsets
from cwpinn.methods.samplers import Cloud, Scene
from cwpinn.methods.weightings import Magnitudes
from cwpinn.plan.memory import require_memory
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.sizes import Size
from cwpinn.plan.stage import Stage
from cwpinn.plan.terms import ROW_WEIGHTS, Draw
from cwpinn.problem.symbols import Quadrature, RegionIntegral
from cwpinn.residuals.batch import chunk_size, count_of
from cwpinn.residuals.compiler import Compiled
from cwpinn.training.gauss_newton import GaussNewton
from cwpinn.training.objective import Group, Objective, require_finite, residuals, square
from cwpinn.training.optimizer import Optimizer, State

MOST_WORK = 10**11  # operations in one call, so that checkpoints and signals never wait long
MOST_SETBACKS = 3
FIRST, FIXED_POINTS, STEPS, GROWTH, CHECK = range(5)  # the streams of random numbers


@dataclass
class Trainer:
    """Each random draw is keyed by the seed and the step, so a stored state goes on exactly as the run would have."""

    base: Stage
    recipe: Recipe
    seed: tuple[int, ...]
    size: Size
    step: int = 0
    data_factors: list[float] = field(default_factory=list)  # on each measured column, beyond the recipe's own
    slope_factors: list[float] = field(default_factory=list)  # on each term of that kind
    prior: float = 0.0
    setbacks: int = 0  # runs that were undone
    loss: float = np.inf

    def __post_init__(self) -> None:
        require_memory(self.base, self.recipe, self.size)
        domain = self.base.domain
        self._compiled: dict[int, list[Compiled]] = {}
        spans = np.array([np.ptp(domain.bounds[name]) if self.recipe.automatic else 1.0 for name in domain.names])
        self.radii = self.recipe.radius * spans
        self._build()
        rng = self.rng(FIRST)
        self.state = self._started(self.stage.first_parameters(rng), self.objective.draw(self.size.points, rng), rng)
        self._find_defined_start()

    def _find_defined_start(self) -> None:
        """Roots and logarithms of a field need it on one side of zero, where random weights may not put it."""
        groups = [self.objective.interior(self.state.cloud.points, np.ones(1)), *self.objective.others]
        model, first = self.stage.model, self.state.theta
        for gain, level in ((1, 0), (0.1, 0.3), (0.1, -0.3), (0.1, 1.5), (0, 0)):
            theta = first.copy()
            for head, start in zip(model.heads, model.starts, strict=False):
                *weights, bias = head.network.unpack(theta[start:])[-1]
                for matrix in weights:
                    matrix *= gain
                bias[:] = gain * bias + level
            if square(residuals(groups, theta)) < np.inf:
                self.state = self.state._replace(theta=theta)
                return
        require_finite(groups, first)

    def begin_at(self, theta: np.ndarray, points: np.ndarray, weights: np.ndarray) -> None:
        """Take over a state from a nearby problem, unless the residuals are undefined for it."""
        theta, points, weights = self._cast((theta, points, weights))
        loss = square(residuals(self.objective.groups(points, weights), theta))
        if loss < np.inf:
            memory, kept = self.optimizer.init(theta, loss), self.state.weights
            kept = {"weights": weights} if self.recipe.method.startswith("cw") else kept
            self.state = self._cast(State(theta, memory, kept, Cloud(points, points)))

    def compiled(self, finer: int = 1) -> list[Compiled]:
        """Each term. `finer` multiplies the nodes of the rules for integrals."""
        base = self.base
        integrates = any(one.has(Quadrature, RegionIntegral) for term in base.terms for one in term.expressions)
        refinement = self.size.refinement * finer if integrates else 1
        if refinement not in self._compiled:
            self._compiled[refinement] = [
                Compiled(term.expressions, base.model, base.domain, refinement, Devices.all()) for term in base.terms
            ]
        return self._compiled[refinement]

    def rng(self, stream: int, count: int = 0) -> np.random.Generator:
        return np.random.default_rng([*self.seed, stream, count])

    def _cast(self, tree: Any) -> Any:
        def one(leaf: Any) -> np.ndarray:
            array = np.asarray(leaf)
            return array.astype(self.recipe.precision, copy=False) if array.dtype.kind == "f" else array

        return jax.tree.map(one, tree)

    def _started(self, theta: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> State:
        theta, weights = self._cast(theta), self.method.weighting.init(len(points), rng)
        return self._cast(State(theta, self.optimizer.init(theta), weights, Cloud(points, points)))

    def _build(self) -> None:
        self.stage = self.base.widened(self.size.widening)
        self.redraw()
        self.optimizer: Optimizer
        self.method = method_of(self.recipe, 1 if self.recipe.weighs_each_step else self.recipe.move_every)
        if self.recipe.has_rate:
            from cwpinn.training.adam import Adam

            self.optimizer = Adam(self.objective, self.method.weighting, self.radii, self.recipe)
        elif self.recipe.optimizer == "lbfgs":
            from cwpinn.training.lbfgs import Lbfgs

            self.optimizer = Lbfgs(self.objective)
        else:
            self.optimizer = GaussNewton()

    def redraw(self) -> None:
        """Set up the conditions and the data anew, as is due when an earlier window or a factor has changed."""
        others = self._cast_groups(self.other_groups(self.size.boundary_points, self.rng(FIXED_POINTS)))
        factor = self.recipe.weights["equations"]
        self.objective = Objective(
            self.compiled()[0],
            self.stage.model,
            self.stage.domain,
            factor,
            others,
            self.stage.terms[0].draw,
            self.prior,
        )

    def take_data(self, draws: Sequence[Draw]) -> None:
        """Other rows for each measured column. They count from the next `redraw`."""
        kept, data = self.base.terms[: -len(draws)], self.base.terms[-len(draws) :]
        terms = (*kept, *(replace(term, draw=draw) for term, draw in zip(data, draws, strict=True)))
        self.base, self.stage = replace(self.base, terms=terms), replace(self.stage, terms=terms)

    def _cast_groups(self, groups: list[Group]) -> tuple[Group, ...]:
        return tuple(replace(one, points=self._cast(one.points), weights=self._cast(one.weights)) for one in groups)

    def other_groups(self, count: int, rng: np.random.Generator, kind: str = "", finer: int = 1) -> list[Group]:
        """Every term but the equations, or those of one kind, as a mean square times its factor."""
        groups, tuned = [], {"data": iter(self.data_factors), "slopes": iter(self.slope_factors)}
        for term, compiled in zip(self.stage.terms[1:], self.compiled(finer)[1:], strict=True):
            if kind and term.kind != kind:
                continue
            points = term.draw(count, rng)
            factor = self.recipe.weights.get(term.kind, 1.0)
            if term.kind in tuned:
                factor *= next(tuned[term.kind], 1.0)
            weights = factor * points.get(ROW_WEIGHTS, np.ones(1)) / count_of(points)
            groups.append(Group(term.name, compiled, self.stage.model, points, weights))
        return groups

    def resize(self, size: Size) -> None:
        """Go on with wider networks and more points. The fields stay exactly what they were."""
        before, state, rng = self.stage.model, self.state, self.rng(GROWTH, self.step)
        self.size = size
        self._build()
        theta, after = self.stage.first_parameters(rng), self.stage.model
        for old, new, old_start, start in zip(before.heads, after.heads, before.starts, after.starts, strict=False):
            part = slice(start, start + new.network.size)
            theta[part] = new.network.embed(old.network, state.theta[old_start:][: old.network.size], theta[part])
        theta[after.starts[-1] :] = state.theta[before.starts[-1] :]
        points = np.vstack([state.cloud.points, self.objective.draw(size.points - len(state.cloud.points), rng)])
        self.state = self._started(theta, rng.permutation(points), rng)
        if self.recipe.optimizer == "gauss-newton":
            self.state = self.state._replace(memory=state.memory)

    def advance(self, most: int) -> None:
        """Take up to `most` steps, as far as the next move."""
        every, parameters = self.recipe.move_every, len(self.state.theta)
        rows = self.size.points + sum(count_of(group.points) for group in self.objective.others)
        work = rows * parameters * (parameters if self.recipe.optimizer == "gauss-newton" else 40)
        longest = int(
            np.clip(MOST_WORK * (100 if self.recipe.hardware.accelerated else 1) // work, 1, self.optimizer.longest_run)
        )
        steps = min(most, longest - self.step % longest, every - self.step % every)
        rng = self.rng(STEPS, self.step)
        state, loss = self.optimizer.run(self.objective, self.state, steps, rng)
        if not (np.isfinite(loss) and np.isfinite(state.theta).all()):
            self._recover(rng)
            return
        self.state, self.loss, self.step = state, loss, self.step + steps
        if self.step % every == 0 and self.step >= self.recipe.wait and self.recipe.method != "uniform":
            self._move(rng)

    def _recover(self, rng: np.random.Generator) -> None:
        """Undo a run that ended in NaN: move the points where the residual is undefined, or else step with care."""
        self.setbacks += 1
        points = self.state.cloud.points
        good = np.isfinite(self.objective.interior(points, np.ones(1)).batch.values(self.state.theta)).all(axis=0)
        if good.any() and not good.all():
            chosen = np.where(good, np.arange(len(good)), rng.choice(np.flatnonzero(good), len(good)))
            self.state = self.state._replace(cloud=Cloud(*(array[chosen] for array in self.state.cloud)))
        else:
            self.state = self._cast(self.state._replace(memory=self.optimizer.cautious(self.state.memory)))

    @property
    def diverged(self) -> bool:
        return self.setbacks > MOST_SETBACKS + self.step // (10 * self.recipe.move_every)

    def neighbours(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """[count, N, d], and which are inside. One that fell outside is put on its own point."""
        points, centres = self.state.cloud
        drawn = centres + self.radii * ball_offsets((count, len(points)), len(self.radii), rng)
        drawn = drawn.astype(points.dtype)
        inside = self.stage.domain.contains(self.objective.named(drawn))
        return np.where(inside[..., None], drawn, points), inside

    def magnitude(self, points: np.ndarray) -> np.ndarray:
        return self.objective.magnitude(
            self.state.theta, points, chunk_size(self.objective.equations, self.size.points)
        )

    def _move(self, rng: np.random.Generator) -> None:
        weighting, sampler = self.method
        if self.recipe.weighs_each_step and not sampler:
            return
        neighbours, inside = self.neighbours(weighting.neighbours, rng)
        found = Magnitudes(self.magnitude(self.state.cloud.points), self.magnitude(neighbours), inside)
        weights, cloud = self.state.weights, self.state.cloud
        if not self.recipe.weighs_each_step:
            weights = weighting.update(weights, found)
            # These optimisers solve for the balance between the terms, so the equations' share must not drift.
            weights = weights | {"weights": weights["weights"] / weights["weights"].sum()}
        if sampler:
            moves = self.step // self.recipe.move_every
            cloud = sampler(
                cloud, Scene(neighbours, found, lambda n: self.objective.draw(n, rng), self.magnitude, rng, moves)
            )
        self.state = self._cast(self.state._replace(weights=weights, cloud=cloud))
