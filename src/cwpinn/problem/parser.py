"""A syntax tree to SymPy, against an allow-list: a node that is not handled here is refused."""

import ast
import dataclasses
from dataclasses import dataclass

import sympy

from cwpinn.errors import InputError, suggest, within
from cwpinn.problem import limits, syntax
from cwpinn.problem.complexes import real
from cwpinn.problem.functions import CONSTANTS, FUNCTIONS, evaluable, number, power, settled, value_of
from cwpinn.problem.jumps import pointwise, refuse_differentiated_jump
from cwpinn.problem.operators import OPERATORS
from cwpinn.problem.scope import Scope
from cwpinn.problem.symbols import Real, free_names, moved, symbol
from cwpinn.problem.tabulated import Interpolant

_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


@dataclass(frozen=True)
class Parser:
    scope: Scope
    variables: tuple[str, ...] = ()  # further plain names: variables of integration, and `net`
    expanding: tuple[str, ...] = ()  # the parameters whose text is being read
    depth: int = 0

    def expression(self, text: str | syntax.Tokens) -> sympy.Expr:
        with limits.symbolic_work():
            return evaluable(self.value(syntax.tree(syntax.tokenize(text) if isinstance(text, str) else text)))

    def real(self, text: str | syntax.Tokens) -> sympy.Expr:
        """A real expression, whose derivatives are taken away from its jumps."""
        with limits.symbolic_work():
            return evaluable(pointwise(real(self.expression(text)), self.scope.fields))

    def constant(self, text: str | syntax.Tokens) -> float:
        expression = self.real(text)
        if not expression.is_number:
            names = sorted(free_names(expression, self.scope.fields)) or ["a field"]
            raise InputError(f"a constant is needed here, and this depends on {', '.join(names)}.")
        return value_of(expression).real

    def with_variable(self, name: str) -> "Parser":
        return dataclasses.replace(self, variables=(*self.variables, name))

    def value(self, node: ast.expr) -> sympy.Expr:
        return settled(self.scope.gauge.checked(self._deeper()._value(node)))

    def _deeper(self) -> "Parser":
        if self.depth > 2 * limits.NESTING:
            raise limits.too_deep()
        return dataclasses.replace(self, depth=self.depth + 1)

    def _value(self, node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=int(whole)):
                return sympy.Integer(whole)
            case ast.Constant(value=float() | complex() as decimal):
                return number(decimal)
            case ast.Name(id=name):
                return self.name(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self.value(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = _chain(node, ast.Add, ast.Sub)
                return sympy.Add(*(-self.value(term) if minus else self.value(term) for term, minus in terms))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                factors = _chain(node, ast.Mult, ast.Div)
                return sympy.Mul(*(settled(1 / self.value(one)) if over else self.value(one) for one, over in factors))
            case ast.BinOp(op=ast.Pow()):
                return power(self.value(node.left), self.value(node.right))
            case ast.IfExp():
                return self._branches(node)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                return sympy.Piecewise((1, self.truth(node)), (0, True))
            case ast.Call():
                return self._call(node)
            case ast.Tuple(elts=[_, *_]):
                raise syntax.stray_comma()
        raise InputError("an operand is missing.")

    def _branches(self, node: ast.expr) -> sympy.Expr:
        pairs = []
        while isinstance(node, ast.IfExp):
            condition = self.truth(node.test)
            # A branch that constants rule out is not built: it may divide by zero.
            if condition is sympy.true:
                node = node.body
                continue
            if condition is not sympy.false:
                pairs.append((self.value(node.body), condition))
            if len(pairs) > limits.BRANCHES:
                raise InputError(f"it has more than {limits.BRANCHES} branches, which is the limit. Use a table.")
            node = node.orelse
        return sympy.Piecewise(*pairs, (self.value(node), True))

    def truth(self, node: ast.expr) -> sympy.Basic:
        inner = self._deeper()
        match node:
            case ast.BoolOp():
                return (sympy.And if isinstance(node.op, ast.And) else sympy.Or)(*map(inner.truth, node.values))
            case ast.UnaryOp(op=ast.Not()):
                return sympy.Not(inner.truth(node.operand))
            case ast.Compare():
                sides = [inner._compared(side) for side in (node.left, *node.comparators)]
                steps = zip(sides, sides[1:], node.ops, strict=False)
                return sympy.And(*(sympy.Rel(left, right, _RELATIONS[type(op)]) for left, right, op in steps))
        value = inner._compared(node)
        if isinstance(value, sympy.Piecewise) and [pair.expr for pair in value.args] == [1, 0]:
            return value.args[0].cond  # a parameter that is a comparison
        if value in (0, 1):
            return sympy.true if value else sympy.false
        raise InputError("a comparison is needed here, such as x < 1.")

    def _compared(self, node: ast.expr) -> sympy.Expr:
        value = real(self.value(node))
        refuse_differentiated_jump(value)
        if value.count(sympy.Rel) > limits.COMPARED:
            raise InputError(f"a comparison holds more than {limits.COMPARED} other comparisons, which is the limit.")
        return number(value_of(value)) if value.is_number and not value.is_Number else Real(value)

    def name(self, name: str) -> sympy.Expr:
        scope = self.scope
        if name in self.variables:
            return symbol(name)
        if name in scope.values:
            return scope.values[name]
        if name in scope.parameters:
            return self._parameter(name)
        if name in scope.kinds:
            raise InputError(f"'{name}' is not a constant, and one is needed here.")
        if name in CONSTANTS:
            return CONSTANTS[name]
        if reading := scope.subscripted(name, scope.differentiable_in):
            result = scope.differentiate(self.name(reading[0]), reading[1])
            if result == 0 and self.name(reading[0]).is_number:
                scope.warnings.append(
                    f"'{name}' is read as a derivative of the constant '{reading[0]}', which is zero."
                )
            return result
        raise InputError(self._unknown(name))

    def _unknown(self, name: str) -> str:
        if name in FUNCTIONS or name in OPERATORS:
            return f"'{name}' is a function: write {name}(...), or declare it under parameters."
        if name in ("i", "j", "I"):
            return f"'{name}' is not defined. The imaginary unit is written 1j."
        if name.partition("_")[0] in self.scope.fields:
            listed = ", ".join(self.scope.coordinates)
            return f"'{name}' is not defined, and its subscript is not made of the coordinates ({listed})."
        return f"'{name}' is not defined. {suggest(name, [*self.scope.kinds, *self.variables, 'pi'])}"

    def _parameter(self, name: str) -> sympy.Expr:
        key, definition = (name, self.variables), self.scope.parameters[name]
        if key not in self.scope.built:
            if name in self.expanding:
                cycle = " -> ".join([*self.expanding[self.expanding.index(name) :], name])
                raise InputError(f"the parameters form a cycle: {cycle}.")
            inner = dataclasses.replace(self, expanding=(*self.expanding, name))
            if isinstance(definition, Interpolant):
                arguments = [real(inner.name(argument)) for argument in definition.arguments]
                self.scope.built[key] = definition.function((0,) * len(arguments))(*arguments)
            else:
                with within(f"parameters.{name}"):
                    self.scope.built[key] = inner.expression(definition)
        return self.scope.built[key]

    def _call(self, node: ast.Call) -> sympy.Expr:
        if node.keywords and not node.args and not self._is_function(node.func):
            return self._at(self.value(node.func), node.keywords)
        if not isinstance(node.func, ast.Name):
            raise InputError("an operator is missing before a '('. A product needs '*'.")
        name = node.func.id
        if node.keywords:
            raise InputError(f"{name}() takes no named arguments, and a field at a point only named ones: u(x = 0).")
        if not self._is_function(node.func):
            return self._applied(name, node.args)
        if name in OPERATORS:
            return OPERATORS[name](self, node.args)
        builder, least, most = FUNCTIONS[name]
        if not least <= len(node.args) <= most:
            wanted = least if least == most else f"{least} to {most}"
            raise InputError(f"{name}() takes {wanted} argument(s), not {len(node.args)}. Decimals have a point: 0.5.")
        return builder(*map(self.value, node.args))

    def _is_function(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Name) or node.id in self.scope.kinds or node.id in self.variables:
            return False
        return node.id in FUNCTIONS or node.id in OPERATORS

    def _at(self, body: sympy.Expr, keywords: list[ast.keyword]) -> sympy.Expr:
        moves: dict[str, sympy.Expr] = {}
        names = (*self.scope.coordinates, *self.variables)
        for keyword in keywords:
            if keyword.arg not in names:
                raise InputError(f"'{keyword.arg}' is not a coordinate. {suggest(str(keyword.arg), names)}")
            if keyword.arg in moves:
                raise InputError(f"'{keyword.arg}' is given twice.")
            moves[keyword.arg] = real(self.value(keyword.value))
        refuse_differentiated_jump(sympy.Tuple(body, *moves.values()))
        return moved(body, moves, self.scope.fields)

    def _applied(self, name: str, nodes: list[ast.expr]) -> sympy.Expr:
        """A table or its derivative at given arguments, k(T + 1), or a name with its own coordinates, u(x, t)."""
        scope = self.scope
        tables = {key: table for key, table in scope.parameters.items() if isinstance(table, Interpolant)}
        takes = {key: table.arguments for key, table in tables.items()}
        reading = name not in scope.kinds and scope.subscripted(name, lambda stem: takes.get(stem, ()))
        stem, orders = reading or (name, ())
        if stem in tables:
            arguments = takes[stem]
            if len(nodes) != len(arguments):
                raise InputError(f"the table '{stem}' takes ({', '.join(arguments)}).")
            self.name(stem)  # so that the parameter counts as used
            return tables[stem].function(tuple(map(orders.count, arguments)))(*(real(self.value(n)) for n in nodes))
        declared = name in (*scope.kinds, *self.variables, *CONSTANTS)
        if not declared and not scope.subscripted(name, scope.differentiable_in):
            raise InputError(f"'{name}' is not a function. {suggest(name, [*FUNCTIONS, *OPERATORS, *scope.kinds])}")
        value = self.name(name)
        written = sorted(node.id if isinstance(node, ast.Name) else "" for node in nodes)
        if name not in scope.coordinates and written and written == sorted(free_names(value, scope.fields)):
            return value
        point = f"{name}({scope.coordinates[0]} = 0)"
        raise InputError(f"'{name}' is not a function. A product is {name}*(...), and a value at a point is {point}.")


def _chain(node: ast.expr, plain: type, inverse: type) -> list[tuple[ast.expr, bool]]:
    """The operands of `a + b - c` or `a * b / c`, and which are inverted, so that a long sum is not a deep tree."""
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, plain | inverse):
        operands.append((node.right, isinstance(node.op, inverse)))
        node = node.left
    return [(node, False), *reversed(operands)]
