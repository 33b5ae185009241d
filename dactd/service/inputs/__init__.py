"""The service's inputs: microphones, standard input, files and event logs."""
