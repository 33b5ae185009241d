"""The daemon: threads, sockets, devices and wall-clock time around the streaming pipeline."""
