"""What a cell's text says: which variables it reads, and which it assigns."""

import ast
import dis
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


@dataclass(frozen=True)
class CellCode:
    """A code cell. Two are equal if they differ only in comments and layout."""

    text: str
    reads: frozenset[str] = frozenset()  # before it assigns them
    assigns: frozenset[str] = frozenset()
    alters: frozenset[str] = frozenset()  # in place, as in `x += 1`, `x[0] = 1` or `x.a = 1`
    functions_read: frozenset[str] = frozenset()  # whenever a later cell calls them

    @classmethod
    def parse(cls, source: str) -> "CellCode":
        try:
            tree = ast.parse(source)
            code = compile(tree, "cell", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except SyntaxError:
            return cls(source)
        reads, assigns = set(), set()
        # Bytecode, unlike the tree, has the names in the order in which they are used.
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in assigns:
                reads.add(step.argval)
            elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
                assigns.add(step.argval)
        functions_read = set()
        for inner in filter(inspect.iscode, code.co_consts):
            if inner.co_name in _COMPREHENSIONS:
                reads |= set(_globals_read(inner)) - assigns
            else:
                functions_read |= set(_globals_read(inner))
        return cls(ast.unparse(tree), *map(frozenset, (reads, assigns, _altered(tree), functions_read)))


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_read(inner)


def _altered(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return
        case ast.AugAssign(ast.Name(name)):
            yield name
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            owner = node.value
            while isinstance(owner, ast.Attribute | ast.Subscript):
                owner = owner.value
            if isinstance(owner, ast.Name):
                yield owner.id
    for child in ast.iter_child_nodes(node):
        yield from _altered(child)
