"""Turns the chosen operations of an OpenAPI document into `http` tools."""
