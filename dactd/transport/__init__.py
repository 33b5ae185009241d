"""Endpoints, CURVE keys and access control."""
