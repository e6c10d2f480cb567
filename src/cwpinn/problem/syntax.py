"""Text to tokens, and tokens to a syntax tree. Python's parser sees only placeholder names, numbers and operators."""

import ast
import re
from collections.abc import Sequence

from cwpinn.errors import InputError
from cwpinn.problem import limits

Tokens = Sequence[str]
KEYWORDS = frozenset({"if", "else", "and", "or", "not"})
NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?(j\b)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{NAME.pattern}|\*\*|[<>=!]=|\S")
_OPERATORS = frozenset({"+", "-", "*", "/", "**", "(", ")", ",", "=", "==", "!=", "<", "<=", ">", ">="})
_SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">="}
_HINTS = {
    "'": "Write a derivative with a subscript, as in u_x.",
    ".": "Write a function by its bare name, as in sin(x).",
    "%": "Write mod(a, b).",
    "&": "Write 'and'.",
    "|": "Write abs(x), or 'or'.",
    **dict.fromkeys("[]{}", "Use round brackets."),
}


def tokenize(text: str) -> list[str]:
    if len(text) > limits.CHARACTERS:
        raise InputError(f"it is longer than {limits.CHARACTERS:,} characters, which is the limit.")
    tokens = [_SPELLINGS.get(match[0], match[0]) for match in _TOKEN.finditer(text)]
    depth = 0
    for token in tokens:
        if not (token in _OPERATORS or NAME.fullmatch(token) or _NUMBER.fullmatch(token)):
            raise InputError(f"the character {token!r} is not allowed. {_HINTS.get(token, '')}".strip())
        depth += (token == "(") - (token == ")")
        if depth < 0:
            raise InputError("a ')' has no '(' before it.")
        if depth > limits.NESTING:
            raise limits.too_deep()
    if depth:
        raise InputError("a '(' is never closed.")
    return tokens


def ends_operand(token: str) -> bool:
    return token == ")" or (token not in _OPERATORS and token not in KEYWORDS)


def outside_brackets(tokens: Tokens) -> list[int]:
    """The positions of the tokens that no bracket encloses."""
    positions, depth = [], 0
    for position, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if depth == 0:
            positions.append(position)
    return positions


def split(tokens: Tokens, *separators: str) -> list[Tokens]:
    cuts = [position for position in outside_brackets(tokens) if tokens[position] in separators]
    return [tokens[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def sides(tokens: Tokens) -> tuple[Tokens, Tokens]:
    """The two sides of `lhs = rhs`."""
    parts = split(tokens, "=")
    if len(parts) == 2:
        return parts[0], parts[1]
    if len(parts) > 2:
        raise InputError("it has more than one '='. State one equality per entry; a comparison is written '=='.")
    raise InputError(
        "write '=' between the two sides, not '=='." if "==" in tokens else "it needs the form 'lhs = rhs'."
    )


def tree(tokens: Tokens) -> ast.expr:
    """The syntax tree of one expression. Any word but the `KEYWORDS` can be a name, `lambda` included."""
    if not tokens:
        raise InputError("an expression is missing.")
    _check_neighbours(tokens)
    source = " ".join(_for_python(token, position) for position, token in enumerate(tokens))
    try:
        root = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise InputError(_explain(tokens, len(source[: max((error.offset or 1) - 1, 0)].split()))) from None
    except (RecursionError, MemoryError):
        raise InputError("it is too long a chain of operations. Group its terms in brackets.") from None
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            node.id = tokens[int(node.id[1:])]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = tokens[int(node.arg[1:])]
    return root


def _for_python(token: str, position: int) -> str:
    if token.isascii() and token.isdigit():
        return str(int(token)) if len(token) < 300 else f"{token}.0"
    return f"n{position}" if NAME.fullmatch(token) and token not in KEYWORDS else token


def _check_neighbours(tokens: Tokens) -> None:
    for before, after in zip(tokens, tokens[1:], strict=False):
        starts_operand = after != ")" and ends_operand(after)
        if (ends_operand(before) and starts_operand) or (after == "(" and _NUMBER.fullmatch(before)):
            raise InputError(f"an operator is missing between '{before}' and '{after}'. A product is {before}*{after}.")
    for position in outside_brackets(tokens):
        if tokens[position] == ",":
            raise stray_comma()


def stray_comma() -> InputError:
    return InputError("a comma stands outside a function's arguments. A decimal is written with a point: 0.5, not 0,5.")


def _explain(tokens: Tokens, position: int) -> str:
    if "=" in tokens[max(position - 2, 0) : position + 5] or len(split(tokens, "=")) > 1:
        return "'=' cannot stand here. A comparison is written '=='."
    if tokens.count("if") > tokens.count("else"):
        return "an 'if' has no 'else'. Write 'a if condition else b'."
    if not ends_operand(tokens[-1]):
        return f"something is missing after the final '{tokens[-1]}'."
    return f"it cannot be read near '{' '.join(tokens[max(position - 2, 0) : position + 3])}'."
