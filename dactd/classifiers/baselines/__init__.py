"""The models of the two papers by Král and Cerisara."""
