"""Undoing a camera without learning."""
