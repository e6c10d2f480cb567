"""The functions of the language, written in those that `numeric` evaluates, and arithmetic that cannot blow up."""

import cmath
import math
from collections.abc import Callable

import sympy

from cwpinn.errors import InputError
from cwpinn.problem.complexes import angle, modulus, parts, real
from cwpinn.problem.numeric import OPERATIONS, evaluate
from cwpinn.problem.symbols import Real, Tabulated

Builder = Callable[..., sympy.Expr]
_LARGEST_EXACT_EXPONENT = 100
_LARGEST_EXACT_BITS = 1000
_MOST_EXACT_PARTS = 3


def number(value: complex) -> sympy.Expr:
    if not cmath.isfinite(value):
        raise _not_finite()
    re, im = (sympy.Float(part) if part else sympy.S.Zero for part in (value.real, value.imag))
    return re + sympy.I * (1 if value.imag == 1 else im)


def value_of(constant: sympy.Expr) -> complex:
    """A constant in double precision, which, unlike SymPy's own evaluation, takes bounded time."""
    re, im = (float(evaluate(evaluable(part), {})) for part in parts(constant))
    return complex(re, im)


def settled(expression: sympy.Expr) -> sympy.Expr:
    """Refuse a constant that is not finite, and round one that has grown past any use of its exact form."""
    if expression.is_number:
        rounded = number(value_of(expression))
        if len(expression.atoms(sympy.Function, sympy.Pow)) > (0 if expression.has(sympy.I) else _MOST_EXACT_PARTS):
            return rounded
    factor, rest = expression.as_coeff_Mul()
    if factor.is_Rational and max(abs(factor.p), factor.q).bit_length() > _LARGEST_EXACT_BITS:
        return number(float(factor)) * rest
    return expression


def evaluable(expression: sympy.Basic) -> sympy.Basic:
    if expression.has(sympy.zoo) or not all(math.isfinite(one) for one in expression.atoms(sympy.Number)):
        raise _not_finite()
    for node in expression.atoms(sympy.Function):
        if type(node) not in OPERATIONS and not isinstance(node, Tabulated):
            raise InputError(f"it leads to the function {type(node).__name__}, which cannot be evaluated.")
    return expression


def _not_finite() -> InputError:
    return InputError("it is not finite: it divides by zero, leaves a function's range, or exceeds the limit of 1e308.")


def _inexact(exponent: sympy.Expr) -> sympy.Expr:
    """SymPy raises integers to exact powers whatever the cost, so large numbers in an exponent become floats."""
    large = [one for one in exponent.atoms(sympy.Rational) if max(abs(one.p), one.q) > _LARGEST_EXACT_EXPONENT]
    return exponent.xreplace({one: sympy.Float(float(one)) for one in large})


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if exponent.is_Float and float(exponent).is_integer():
        exponent = sympy.Integer(int(exponent))
    exponent = _inexact(exponent)
    if base.is_Rational and not exponent.is_number:
        base = number(float(base))
    if base.is_number and exponent.is_number and not (exponent.is_Integer or exponent is sympy.S.Half):
        return _numeric_power(value_of(base), value_of(exponent))
    return base**exponent


def _numeric_power(base: complex, exponent: complex) -> sympy.Expr:
    try:
        return number(base**exponent if base.imag or exponent.imag else base.real**exponent.real)
    except ArithmeticError:
        raise _not_finite() from None


def exponential(argument: sympy.Expr) -> sympy.Expr:
    argument = _inexact(argument) if argument.has(sympy.log) else argument
    # SymPy takes an inexact constant out as a factor, and exp(-1000.0) * exp(1000*x) is zero times infinity.
    constant, rest = argument.as_coeff_Add()
    if constant.is_Float and rest != 0 and abs(constant) > 30:
        argument = sympy.Rational(repr(float(constant))) + rest
    return sympy.exp(argument)


def _log(argument: sympy.Expr, base: sympy.Expr = sympy.E) -> sympy.Expr:
    return sympy.log(argument) / sympy.log(base)


def _of_reals(function: Builder) -> Builder:
    return lambda *arguments: function(*(Real(real(argument)) for argument in arguments))


def _floor(argument: sympy.Expr) -> sympy.Expr:
    return sympy.Integer(math.floor(value_of(argument).real)) if argument.is_number else sympy.floor(argument)


def _gamma(argument: sympy.Expr) -> sympy.Expr:
    if not argument.is_number:
        raise InputError("gamma() takes a constant.")
    return number(math.gamma(value_of(argument).real))


_TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_UNARY: dict[str, Builder] = {
    **{name: getattr(sympy, name) for name in [*_TRIGONOMETRIC, "sqrt", "erf", "erfc"]},
    **{prefix + name: getattr(sympy, "a" + name) for name in _TRIGONOMETRIC for prefix in ("a", "arc")},
    "sec": lambda z: 1 / sympy.cos(z),
    "csc": lambda z: 1 / sympy.sin(z),
    "cot": lambda z: sympy.cos(z) / sympy.sin(z),
    "sech": lambda z: 1 / sympy.cosh(z),
    "csch": lambda z: 1 / sympy.sinh(z),
    "coth": lambda z: 1 / sympy.tanh(z),
    "exp": exponential,
    "ln": sympy.log,
    "log10": lambda z: sympy.log(z) / sympy.log(10),
    "log2": lambda z: sympy.log(z) / sympy.log(2),
    "sigmoid": lambda z: (1 + sympy.tanh(z / 2)) / 2,
    "abs": modulus,
    "re": lambda z: parts(z)[0],
    "im": lambda z: parts(z)[1],
    "arg": lambda z: angle(*parts(z)),
    "conj": lambda z: z.xreplace({sympy.I: -sympy.I}),
    "sign": _of_reals(sympy.sign),
    "step": _of_reals(sympy.Heaviside),
    "heaviside": _of_reals(sympy.Heaviside),
    "floor": _of_reals(_floor),
    "ceil": _of_reals(lambda x: -_floor(-x)),
    "gamma": _of_reals(_gamma),
}
# The builder, and the least and the most arguments it takes.
FUNCTIONS: dict[str, tuple[Builder, int, int]] = {
    **{name: (builder, 1, 1) for name, builder in _UNARY.items()},
    "log": (_log, 1, 2),
    **dict.fromkeys(("atan2", "arctan2"), (_of_reals(lambda y, x: angle(x, y)), 2, 2)),
    "hypot": (_of_reals(lambda x, y: sympy.sqrt(x**2 + y**2)), 2, 2),
    "mod": (_of_reals(lambda a, b: a - b * _floor(Real(a / b))), 2, 2),
    "pow": (power, 2, 2),
    "min": (_of_reals(sympy.Min), 2, 16),
    "max": (_of_reals(sympy.Max), 2, 16),
}
CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "e": sympy.E}
