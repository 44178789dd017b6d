"""Write JSON without the json module, whose name a user's file may have taken."""

from __future__ import annotations

ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def encode(value: object) -> str:
    """Return the value as JSON, leaving out the fields that are None."""
    if isinstance(value, dict):
        fields = (f"{encode(k)}:{encode(v)}" for k, v in list(value.items()) if v is not None)
        return "{" + ",".join(fields) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(encode, value)) + "]"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.6f}" if value - value == 0 else "0"
    return '"' + str(value)[-200:].translate(ESCAPES) + '"'
