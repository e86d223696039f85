"""The base of every settings model."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


def did_you_mean(word: str, choices: list[str]) -> str:
    """A hint to append to a refusal of `word`, or nothing if no choice is near."""
    near = get_close_matches(word, choices, n=1)
    return f"; did you mean {near[0]!r}?" if near else ""


class StrictModel(BaseModel):
    """Settings that refuse an unknown key and suggest the right one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known and key not in cls.model_fields:
                    raise ValueError(f"unknown setting {key!r}{did_you_mean(str(key), known)}")
        return data
