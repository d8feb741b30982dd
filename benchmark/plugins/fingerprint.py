"""A hash of a module's syntax tree that ignores comments, docstrings and formatting.

Fingerprints decide whether two runs are comparable, and whether a format-1 record matches a file.
Job keys hash bytes instead, because a new Python version may change the syntax tree.
"""

import ast
import hashlib


def compute_fingerprint(tree: ast.AST) -> str:
    """Hash `tree`. Unlike `ast.dump`, the result is identical in Python 3.11 to 3.15."""
    return hashlib.sha256(ascii(_normalize_node(tree)).encode()).hexdigest()[:16]


def _normalize_node(node: object) -> object:
    if isinstance(node, list):
        return [_normalize_node(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.JoinedStr):
        # Python versions split an f-string's literal text differently, and some add empty parts.
        parts: list[object] = [""]
        for value in node.values:
            if isinstance(value, ast.Constant):
                parts[-1] = f"{parts[-1]}{value.value!s}"
            else:
                parts += [_normalize_node(value), ""]
        return "JoinedStr", parts
    if isinstance(node, ast.AST):
        # Fields that later versions add are empty in code that earlier versions can parse.
        fields = ((name, _normalize_node(value)) for name, value in sorted(ast.iter_fields(node)))
        return type(node).__name__, [
            field for field in fields if field[1] not in (None, []) and field != ("is_lazy", 0)
        ]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)
