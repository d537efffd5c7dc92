"""A typed function of the notebook as a tool. A call to it is shown, run and kept as Python."""

import ast
import inspect
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.plugins.fitting import fitted
from ctx_kernel.session.masks import Masks
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.core import python
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir.secrets import environment_secrets, mask_secrets

_MARK = "_ctx_tool"
_SCALARS = (str, int, float, bool, type(None))
_CONTAINERS = (list, dict, typing.Union, types.UnionType)


class Signature:
    """A function as the model sees it. It is checked at the `def`, where the user can mend it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not inspect.isfunction(inspect.unwrap(function)) or not hasattr(function, "__dict__"):
            raise CtxError("Write `@ctx_kernel.tool`, without brackets, above a `def`.")
        name = function.__name__
        try:
            self.parameters = inspect.signature(function, eval_str=True).parameters
        except NameError as error:
            raise CtxError(f"A type in the signature of {name} is unknown: {error}.") from None
        for each in self.parameters.values():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise CtxError(f"A tool is called by keyword, so {name} cannot take `{each}`.")
            if each.annotation is each.empty:
                raise CtxError(f"Give {name}'s `{each.name}` a type, as in `{each.name}: int`.")
        about = inspect.getdoc(function) or name.replace("_", " ")
        self.description = mask_secrets(about, environment_secrets())
        self.is_async = inspect.iscoroutinefunction(function)
        self.schemas = {key: _schema(each.annotation) for key, each in self.parameters.items()}

    def tool(self, name: str) -> Tool:
        def preview(context: ToolContext, /, **given: Any) -> Preview:
            if name not in context.kernel.variables():
                raise CtxError(f"{name} is not defined in your kernel.")
            return Preview(self._code(name, given), "python")

        def run(context: ToolContext, /, **given: Any) -> Outcome:
            return python(context, self._code(name, given))

        needed = {key for key, each in self.parameters.items() if each.default is each.empty}
        required = {key: schema for key, schema in self.schemas.items() if key in needed}
        optional = {key: schema for key, schema in self.schemas.items() if key not in needed}
        return Tool(
            name,
            self.description,
            run,
            required,
            optional,
            "changes kernel",
            preview=preview,
            replay="as code",
        )

    def _code(self, name: str, given: Block) -> str:
        arguments = (
            f"{key}={_source(key, value, self.parameters[key].annotation)}"
            for key, value in given.items()
        )
        code = f"{name}({', '.join(arguments)})"
        return f"await {code}" if self.is_async else code


def mark(function: Callable[..., Any]) -> None:
    setattr(function, _MARK, Signature(function))


class Functions(Plugin):
    """Offers marked functions as tools. A tool goes when its name is deleted or rebound."""

    joins_subagents = True

    def __init__(self, namespace: Callable[[], dict[str, Any]], masks: Masks) -> None:
        self._namespace, self._masks = namespace, masks

    def tools(self, user: User) -> list[Tool]:
        return [signature.tool(name) for name, signature in self._marked().items()]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        # Ask the registry, which may have renamed a function or left it out for another kernel.
        session, offered = turn.context.session, turn.context.tools.on_demand()
        names = ", ".join(tool.name for tool in offered if tool.replay == "as code")
        text = names and f"The user made these functions into tools (see tool_search): {names}"
        session.brief("functions", fitted(session, text, 1))

    def _marked(self) -> dict[str, Signature]:
        # The lookup is static, because on a lazy object a missing attribute may start a query.
        marks = {}
        for name, value in self._namespace().items():
            with suppress(Exception):  # a metaclass can refuse even this
                is_open = name not in self._masks.private_names
                marks[name] = (
                    is_open and callable(value) and inspect.getattr_static(value, _MARK, None)
                )
        return {name: found for name, found in marks.items() if isinstance(found, Signature)}


def _is_json(hint: Any) -> bool:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _is_json(inner[0])
    if origin is typing.Literal:
        return all(type(each) in _SCALARS for each in inner)
    return hint in _SCALARS or ((origin or hint) in _CONTAINERS and all(map(_is_json, inner)))


def _adapter(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(hint)


def _schema(hint: Any) -> Block:
    """Return a parameter's schema. A type that JSON cannot carry, such as a table, takes code."""
    if _is_json(hint):
        return dict(_adapter(hint).json_schema())
    kind = inspect.formatannotation(hint)
    return TEXT | {"description": f"A Python expression, such as a variable's name, for: {kind}"}


def _source(key: str, value: Any, hint: Any) -> str:
    try:
        if _is_json(hint):
            return repr(_adapter(hint).validate_python(value))
        return ast.unparse(ast.parse(value.strip(), mode="eval"))
    except SyntaxError:
        raise CtxError(f"Nothing ran. `{key}` must be a Python expression: {value!r}.") from None
    except ValueError as error:
        raise CtxError(f"Nothing ran. `{key}` cannot be {value!r}: {error}") from None
