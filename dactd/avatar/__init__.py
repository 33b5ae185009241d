"""Maps events to facial expressions, for the browser and for VMC."""
