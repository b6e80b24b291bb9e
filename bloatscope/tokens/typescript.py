"""Schemas as OpenAI's models read them: a function is a TypeScript type, with descriptions as comments."""

from __future__ import annotations

import json

from ingest.jsonio import Json, JsonObject, as_text, dumps

# References can make a small schema expand without end, or exponentially.
_MOST_REFERENCES = 500
_DEEPEST = 20
# An output schema's constraints are enforced while decoding, and left out of the prompt.
_NOT_SHOWN = {"required", "additionalProperties", "default", "minimum", "maximum", "minItems", "maxItems"}


def write_declaration(function: JsonObject) -> str:
    parameters = function.get("parameters")
    argument = ""
    if isinstance(parameters, dict) and parameters.get("properties"):
        argument = f"_: {_write_comment(parameters.get('description'))}{_Writer(parameters).type(parameters, 0, ())}"
    return (
        f"{_write_comment(function.get('description'))}type {as_text(function.get('name'))} = ({argument}) => any;\n\n"
    )


def write_response_format(name: str | None, description: Json, schema: Json) -> str:
    shown = json.dumps(_strip_constraints(schema), separators=(",", ":"), default=str)
    return f"## {name}\n\n{_write_comment(description)}{shown}"


def _strip_constraints(schema: Json, depth: int = 0) -> Json:
    if isinstance(schema, list) and depth < _DEEPEST:
        return [_strip_constraints(item, depth + 1) for item in schema]
    if not isinstance(schema, dict) or depth >= _DEEPEST:
        return schema
    # A property may have a keyword's name; its value is then a schema.
    kept = ((key, value) for key, value in schema.items() if key not in _NOT_SHOWN or isinstance(value, dict))
    return {key: _strip_constraints(value, depth + 1) for key, value in kept}


def _write_comment(text: Json) -> str:
    return "".join(f"// {line}\n" for line in map(str.strip, as_text(text).splitlines()) if line)


class _Writer:
    def __init__(self, root: JsonObject) -> None:
        definitions = root.get("$defs") or root.get("definitions")
        self._definitions: JsonObject = definitions if isinstance(definitions, dict) else {}
        self._references = 0

    def type(self, schema: Json, depth: int, inside: tuple[str, ...]) -> str:
        if depth > _DEEPEST:
            return "any"
        match schema:
            case {"$ref": str(reference)}:
                name = reference.rpartition("/")[2]
                self._references += 1
                if name in inside or self._references > _MOST_REFERENCES:
                    return "any"
                return self.type(self._definitions.get(name), depth + 1, (*inside, name))
            case {"const": value}:
                return dumps(value)
            case {"enum": list(values)}:
                return " | ".join(map(dumps, values))
            case {"anyOf": list(options)} | {"oneOf": list(options)} | {"allOf": list(options)}:
                return " | ".join(self.type(option, depth + 1, inside) for option in options)
            case {"properties": dict(fields)} if fields:
                required = schema["required"] if isinstance(schema.get("required"), list) else ()
                lines = (self._field(key, field, key in required, depth, inside) for key, field in fields.items())
                return f"{{\n{''.join(lines)}}}"
            case {"type": "array"} | {"items": _}:
                return f"{self.type(schema.get('items'), depth + 1, inside)}[]"
            case {"type": list(names)}:
                return " | ".join(map(as_text, names))
            case {"type": str(name)}:
                return "number" if name == "integer" else name
        return "any"

    def _field(self, key: str, field: Json, required: bool, depth: int, inside: tuple[str, ...]) -> str:
        about: JsonObject = field if isinstance(field, dict) else {}
        if isinstance(referred := self._definitions.get(str(about.get("$ref")).rpartition("/")[2]), dict):
            about = referred | about
        comments = "//\n".join(_write_comment(about[note]) for note in ("title", "description") if about.get(note))
        default = f" // default: {as_text(about['default']) or 'null'}" if "default" in about else ""
        return f"{comments}{key}{'' if required else '?'}: {self.type(field, depth + 1, inside)},{default}\n"
