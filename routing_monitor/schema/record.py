"""The base of every declared or stored record, and the value types that they share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Record(BaseModel):
    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        validate_default=True,
        defer_build=True,
    )

    def plain(self) -> dict[str, Any]:
        """The record as JSON values."""
        return self.model_dump(mode="json")

    def stored(self) -> dict[str, Any]:
        """Only the fields that it was read with, so that one added by a later release changes no digest."""
        return self.model_dump(mode="json", exclude_unset=True)


def _not_a_device(name: str) -> str:
    if re.fullmatch(r"aux|con|nul|prn|(com|lpt)\d", name):
        raise ValueError("is a name that Windows does not allow for a file. Choose another")
    return name


# Names become file names, so they keep to what every system accepts and cannot differ by case alone.
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=48), AfterValidator(_not_a_device)]
SweptName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*(@[0-9][0-9.e+-]*)?$", max_length=64)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Rate = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0, le=10**9)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
