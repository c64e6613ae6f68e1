"""What a program that follows the released user docs would trip over in today's API.

`documented.txt` has the routes' words, fields and values that those docs show. Others may change.
"""

from pathlib import Path

DOCUMENTED = set(Path(__file__).with_name("documented.txt").read_text().split())
BOUNDS = {"maximum": 1, "exclusiveMaximum": 1, "maxLength": 1, "maxItems": 1}
BOUNDS |= {"minimum": -1, "exclusiveMinimum": -1, "minLength": -1, "minItems": -1}


def breaking_changes(old, new):
    def schema_breaks(before, after, place, is_request):
        """A request must take all that it took. A reply must keep its fields and their types."""
        befores, afters = branches(before, old), branches(after, new)
        for one in befores:
            tries = [list(branch_breaks(one, other, place, is_request)) for other in afters]
            yield from min(tries, key=len)

    def branch_breaks(before, after, place, is_request):
        if " ?." in place and after.get("type") == "array" != before.get("type"):
            after = after["items"]  # in a query, one value is a list of one
        if "type" in after and before.get("type") != after["type"]:
            yield from [f"{place}: its type changed"] * 100  # the worst match of any
            return
        values = DOCUMENTED.intersection(allowed(before)) if allowed(before) else {"any"}
        if allowed(after) and (lost := values - set(allowed(after))):
            yield f"{place}: lost the values {sorted(lost)}"
        required = [set(schema.get("required", [])) for schema in (before, after)]
        if is_request:
            yield from (f"{place}.{name}: is now required" for name in required[1] - required[0])
            for bound, sign in BOUNDS.items():
                if bound in after and sign * after[bound] < sign * before.get(bound, sign * 1e300):
                    yield f"{place}: its {bound} is tighter"
            if "default" in before and before["default"] != after.get("default"):
                yield f"{place}: its default changed"
        for name, field in before.get("properties", {}).items():
            if name not in DOCUMENTED:
                continue
            if name not in after.get("properties", {}):
                yield f"{place}.{name}: is gone"
            else:
                yield from schema_breaks(
                    field, after["properties"][name], f"{place}.{name}", is_request
                )
        for key in ("items", "additionalProperties"):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                yield from schema_breaks(before[key], after[key], f"{place}[]", is_request)

    def content_breaks(before, after, place, is_request):
        for media_type, body in before.get("content", {}).items():
            if media_type not in after.get("content", {}):
                yield f"{place}: {media_type} is gone"
            else:
                schemas = body.get("schema", {}), after["content"][media_type].get("schema", {})
                yield from schema_breaks(*schemas, place, is_request)

    found = []
    for path, methods in old["paths"].items():
        if not all(word in DOCUMENTED or "{" in word for word in path.split("/")[1:]):
            continue
        for method, before in methods.items():
            place = f"{method} {path}"
            if (after := new["paths"].get(path, {}).get(method)) is None:
                found.append(f"{place}: is gone")
                continue
            found += schema_breaks(parameters(before), parameters(after), f"{place} ?", True)
            found += content_breaks(
                *(o.get("requestBody", {}) for o in (before, after)), f"{place} body", True
            )
            for status, reply in before["responses"].items():
                if status not in after["responses"]:
                    found.append(f"{place}: {status} is gone")
                found += content_breaks(
                    reply, after["responses"].get(status, {}), f"{place} {status}", False
                )
    return sorted(set(found))


def parameters(operation):
    listed = operation.get("parameters", [])
    return {
        "properties": {item["name"]: or_one_item(item["schema"]) for item in listed},
        "required": [item["name"] for item in listed if item.get("required")],
    }


def or_one_item(schema):
    """In a query, a list of one is written as its item is."""
    return {"anyOf": [schema, schema["items"]]} if "items" in schema else schema


def allowed(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def branches(schema, document):
    if "$ref" in schema:
        return branches(
            document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document
        )
    default = {key: schema[key] for key in ("default",) if key in schema}
    options = schema.get("anyOf") or schema.get("oneOf")
    return (
        [b | default for option in options for b in branches(option, document)]
        if options
        else [schema]
    )
