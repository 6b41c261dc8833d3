"""The plan, its cells and the stored records, as pydantic models."""
