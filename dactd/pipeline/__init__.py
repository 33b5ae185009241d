"""Composes the components. It uses no socket, device or wall clock."""
