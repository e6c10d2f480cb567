"""Which fields share a network, and what each network reads."""

from collections.abc import Sequence

from cwpinn.geometry import Domain
from cwpinn.model.model import Head
from cwpinn.model.network import Network
from cwpinn.plan.features import Feature, Singularity, coordinate_features
from cwpinn.plan.networks import choose_network
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.scales import Scales
from cwpinn.plan.unknowns import coefficient_fields
from cwpinn.problem import Problem, orders
from cwpinn.problem.symbols import symbol


def wraps_by_construction(problem: Problem, recipe: Recipe) -> bool:
    jointed = any(equation.interfaces for equation in problem.equations)
    # Without a derivative along the ring, nothing smooths a kink at its seam.
    coupled = all(orders(problem)[name][along] for name, ring in problem.periodic.items() for along in ring)
    return recipe.built_in and coupled and not jointed and not problem.periodic.keys() & problem.training.ansatz.keys()


def choose_heads(
    problem: Problem, domain: Domain, recipe: Recipe, scales: Scales, singularities: Sequence[Singularity]
) -> dict[Head, tuple[float, ...]]:
    """Each head, with the highest frequency to expect in each of its inputs."""
    heads = {}
    for group in _groups(problem):
        arguments = problem.fields[group[0]]
        periodic = problem.periodic.get(group[0], ()) if wraps_by_construction(problem, recipe) else ()
        features = []
        for name in arguments:
            if recipe.scale_inputs or name in periodic:
                features += coordinate_features(name, domain, name in periodic, scales.frequencies[name])
            else:
                features.append(Feature(symbol(name)))
        usable = (one for one in singularities if _fits(one, arguments, periodic))
        features += map(Feature, dict.fromkeys(formula for one in usable for formula in one.features))
        frequencies = tuple(one.frequency for one in features)
        if recipe.automatic:
            network = choose_network(
                frequencies, len(arguments), len(group), recipe.layers, bool(coefficient_fields(problem))
            )
        else:
            network = Network.plain(len(features), recipe.layers or (), len(group), recipe.activation)
        heads[Head(network, tuple(one.formula for one in features), group)] = frequencies
    return heads


def _groups(problem: Problem) -> list[tuple[str, ...]]:
    """Fields share a network if they read the same inputs. A coefficient to be found has its own."""
    groups: dict[object, tuple[str, ...]] = {}
    for name, arguments in problem.fields.items():
        key = name if name in coefficient_fields(problem) else (arguments, problem.periodic.get(name, ()))
        groups[key] = (*groups.get(key, ()), name)
    return list(groups.values())


def _fits(singularity: Singularity, arguments: Sequence[str], periodic: Sequence[str]) -> bool:
    """Whether a network of these arguments may read its features, and stay periodic."""
    names = {name.name for formula in singularity.features for name in formula.free_symbols}
    return names <= set(arguments) and names & set(periodic) <= {singularity.wraps}
