"""A tool's JSON Schema: made from its signature and docstring, and held against a call."""

import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokenlab.errors import TokenlabError

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_ADVICE = "or give a JSON Schema as parameters="


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description, and the note on each parameter. That on the result is under "return"."""
    docstring = inspect.getdoc(function) if inspect.isroutine(function) else ""
    summary, *rest = re.split(r"(Args|Returns|Raises):", docstring or "")
    sections = dict(zip(rest[::2], rest[1::2]))
    listed = re.sub(r"\A\s*\n", "", sections.get("Args", ""))
    indent = len(listed) - len(listed.lstrip())  # a deeper line goes on with the entry above it
    _, *entries = re.split(rf"(?m)^ {{0,{indent}}}(\w+) *(?:\(.*?\))?:", listed)
    notes = {
        name: " ".join(filter(None, map(str.strip, note.split("\n"))))
        for name, note in zip(entries[::2], entries[1::2])
    }
    if sections.get("Returns", "").startswith("\n"):  # transformers reads no other
        notes["return"] = sections["Returns"].strip()
    return summary.strip(), notes


def _with_note(schema: dict[str, Any], note: str, place: str) -> dict[str, Any]:
    """A note that ends with (choices: ["a", "b"]) also says which values are allowed."""
    if not (found := re.search(r"(?i)\(choices:(.*)\)$", note)):
        return schema | {"description": note}
    try:
        choices = json.loads(found[1])
    except ValueError:
        choices = None
    if not isinstance(choices, list) or not choices:
        raise TokenlabError(
            f"The choices for {place} are not a JSON list.", 'Write them as (choices: ["a", "b"]).'
        )
    allowed: dict[str, Any] = {"enum": [c.strip() if isinstance(c, str) else c for c in choices]}
    if schema.get("type") == "array" and not isinstance(choices[0], list):  # or no list would pass
        allowed = {"items": schema.get("items", {}) | allowed}
    return schema | allowed | {"description": note[: found.start()].strip()}


def result_schema(function: Callable[..., Any]) -> dict[str, Any]:
    """The declaration's entry for the result, if the function gives that a type of JSON's."""
    try:
        schema = _schema_of(typing.get_type_hints(function)["return"], "")
    except (KeyError, TokenlabError, TypeError, NameError, AttributeError, SyntaxError):
        return {}
    note = read_docstring(function)[1].get("return")
    return {"return": schema | ({"description": note} if note else {})}


def parameters_of(function: Callable[..., Any], name: str) -> dict[str, Any]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except (ValueError, TypeError, NameError, AttributeError, SyntaxError) as error:
        raise TokenlabError(
            f"The signature of {name} cannot be read ({error}).",
            f"Annotate a plain def, {_ADVICE}.",
        ) from None
    _, notes = read_docstring(function)
    properties, required = {}, []
    for key, parameter in signature.parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TokenlabError(
                f"A model passes arguments by name, which {key} of {name} does not allow.",
                f"Wrap it in a function with named parameters, {_ADVICE}.",
            )
        properties[key] = _schema_of(parameter.annotation, f"{key} of {name}")
        if key in notes:
            properties[key] = _with_note(properties[key], notes[key], f"{key} of {name}")
        if parameter.default is parameter.empty:
            required.append(key)
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _schema_of(hint: Any, place: str) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any or hint is inspect.Parameter.empty:
        return {}
    if isinstance(hint, type) and hint in _JSON_TYPES:
        return {"type": _JSON_TYPES[hint]}
    if origin is typing.Annotated:
        return _schema_of(inner[0], place)
    if origin in (list, Sequence):
        return {"type": "array"} | ({"items": _schema_of(inner[0], place)} if inner else {})
    if origin in (dict, Mapping):
        values = _schema_of(inner[-1], place) if inner else {}
        return {"type": "object"} | ({"additionalProperties": values} if values else {})
    if origin is typing.Literal:
        kinds = [_schema_of(type(value), place) for value in inner]
        return (kinds[0] if kinds.count(kinds[0]) == len(kinds) else {}) | {"enum": list(inner)}
    if origin in (typing.Union, types.UnionType):
        options = [_schema_of(option, place) for option in inner if option is not type(None)]
        schema: dict[str, Any] = options[0] if len(options) == 1 else {"anyOf": options}
        # Gemma's template can print `nullable`, but not a list of types.
        return schema | ({"nullable": True} if len(options) < len(inner) else {})
    raise TokenlabError(
        f"The parameter {place} has the type {inspect.formatannotation(hint)}, which JSON lacks.",
        f"Use str, int, float, bool, list, dict or Literal, {_ADVICE}.",
    )


def problems_with(arguments: Any, schema: dict[str, Any]) -> list[str]:
    import referencing  # late, like jsonschema, as both are slow to import

    # With an empty registry, jsonschema has no way to download a $ref.
    validator = _validator_class(schema)(schema, registry=referencing.Registry())
    return sorted(
        f"{error.json_path[1:].lstrip('.')}: {_brief(error)}".removeprefix(": ")
        for error in validator.iter_errors(arguments)
        if not (error.instance is None and _is_nullable(error.schema))
    )


def _brief(error: Any) -> str:
    """jsonschema quotes the whole value first, and only then says what is wrong with it."""
    value = repr(error.instance)
    return error.message.replace(value, f"{value[:80]}…") if len(value) > 80 else error.message


def check_schema(schema: Any, name: str) -> None:
    import jsonschema
    import referencing
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise TokenlabError(f"The parameters of {name} must be a JSON Schema of type 'object'.")
    try:
        _validator_class(schema).check_schema(schema)
        root = referencing.Resource.from_contents(schema, default_specification=DRAFT202012)
        _check_references(root, referencing.Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        raise TokenlabError(
            f"The schema of {name} is invalid at {error.json_path}: {_brief(error)}."
        ) from None
    except Unresolvable as error:
        raise TokenlabError(
            f"The schema of {name} refers to {error.ref!r:.200}, which is not inside it.",
            "Nothing is downloaded: copy that part into $defs.",
        ) from None


def _check_references(resource: Any, resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and keyword in resource.contents:
            resolver.lookup(resource.contents[keyword])
    for part in resource.subresources():
        _check_references(part, resolver.in_subresource(part))


def _validator_class(schema: dict[str, Any]) -> Any:
    import jsonschema

    return jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)


def _is_nullable(schema: Any) -> bool:
    """Chat templates know this keyword from OpenAPI; JSON Schema does not."""
    return isinstance(schema, dict) and schema.get("nullable") is True
