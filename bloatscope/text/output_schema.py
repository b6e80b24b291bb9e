"""Whether a reply fits a JSON schema."""

from __future__ import annotations

import re
from collections.abc import Callable

from ingest.errors import Refusal
from ingest.jsonio import Json, loads

_FENCE = re.compile(r"```\w*(.*)```", re.DOTALL)


def make_schema_check(schema: Json) -> Callable[[str], bool]:
    """Make a test of whether a reply fits the schema. A code fence around the reply is forgiven."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if not isinstance(schema, dict):
        raise Refusal('Give a JSON schema: an object such as {"required": ["id"]}.')
    dialect = jsonschema.Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        dialect = jsonschema.validators.validator_for(schema, dialect)
    try:
        dialect.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise Refusal(f"That is not a JSON schema: {error.message}") from None
    # With an empty registry, a `$ref` to an address is never fetched.
    validator = dialect(schema, registry=Registry())

    def fits(reply: str) -> bool:
        try:
            value = loads(fenced[1] if (fenced := _FENCE.fullmatch(reply.strip())) else reply)
            # `required` and `properties` say nothing about a bare number or string, but whoever wrote them meant to.
            wants_object = "type" not in schema and ("required" in schema or "properties" in schema)
            return (isinstance(value, dict) or not wants_object) and bool(validator.is_valid(value))
        except (ValueError, RecursionError):
            return False
        except Unresolvable:
            raise Refusal("The schema has a `$ref` to something outside it, which is never fetched.") from None

    return fits


def convert_to_json_schema(value: Json) -> Json:
    """Turn Gemini's capitalised types into those of JSON Schema."""
    if isinstance(value, dict):
        return {
            key: item.lower() if key == "type" and isinstance(item, str) else convert_to_json_schema(item)
            for key, item in value.items()
        }
    return [convert_to_json_schema(item) for item in value] if isinstance(value, list) else value
