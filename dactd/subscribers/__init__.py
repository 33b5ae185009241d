"""The client library, which receives the events of running services."""
